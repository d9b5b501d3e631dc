#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <ml/base/detail/file.hpp>
#include <ml/infra/deploy/predict.hpp>
#include <ml/runtime/paper_account.hpp>

namespace ml {

// Keeps the paper account of a stream of lines over a restart.
//
// A stream may begin with bars that the stored account has had. They are replayed from flat, and
// leave it as it is. It takes over at the first later bar, unless the replay was of other prices.
class StreamState {
 public:
  explicit StreamState(const PredictOptions& options) : options_(options) {}

  Status open(const std::string& symbol);
  bool is_open() const { return is_open_; }

  // Before `account` is given the bar.
  Status prepare_for(const Bar& bar, runtime::PaperAccount& account);

  // `last` is the last bar that it took.
  Status save(const Bar& last, const runtime::PaperAccount& account) const;

 private:
  struct Stored {
    std::string account;
    Bar last;  // its time and close
  };

  const PredictOptions& options_;
  bool is_open_ = false;
  std::filesystem::path file_;  // empty where nothing is kept
  std::optional<LockFile> lock_;
  std::optional<Stored> stored_;  // until the stream has passed it
  bool is_same_series_ = true;
};

}  // namespace ml
