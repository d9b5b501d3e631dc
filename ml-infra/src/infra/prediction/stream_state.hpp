#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <ml/base/storage/detail/file.hpp>
#include <ml/infra/prediction/predict.hpp>
#include <ml/runtime/paper_account.hpp>

namespace ml {

// Keeps the paper account of a stream of lines over a restart.
//
// A stream may begin with bars that the stored account has had. They are replayed from flat, and
// leave it as it is. It takes over at the first later bar.
class StreamState {
 public:
  explicit StreamState(const PredictOptions& options) : options_(options) {}

  Status open(const std::string& symbol);
  bool is_open() const { return is_open_; }

  // Before `account` is given the bar.
  Status prepare_for(const Bar& bar, runtime::PaperAccount& account);

  // Whether the last bar was answered before, and perhaps otherwise, by an account that began
  // elsewhere or had other limits.
  bool may_answer_differently() const { return stored_ && !repeats_itself_; }

  // `last` is the last bar that it took.
  Status save(const Bar& last, const runtime::PaperAccount& account) const;

 private:
  struct Stored {
    std::string account;
    std::int64_t first_ns = 0;
    Bar last;  // its time and close
  };

  const PredictOptions& options_;
  bool is_open_ = false;
  std::filesystem::path file_;  // empty where nothing is kept
  std::optional<LockFile> lock_;
  std::optional<Stored> stored_;          // until the stream has passed it
  std::optional<std::int64_t> first_ns_;  // of the account
  bool repeats_itself_ = false;
};

}  // namespace ml
