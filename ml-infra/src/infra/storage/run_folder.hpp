#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/base/storage/detail/folder.hpp>
#include <ml/infra/storage/destination.hpp>

namespace ml {

namespace run_files {
inline constexpr const char* kConfig = "config.yaml";
inline constexpr const char* kMetrics = "metrics.jsonl";
inline constexpr const char* kCheckpoints = "checkpoints";
inline constexpr const char* kOrigin = "checkpoints/origin.json";
inline constexpr const char* kBest = "checkpoints/best.safetensors";
inline constexpr const char* kLast = "checkpoints/last.safetensors";
inline constexpr const char* kOrders = "orders.csv";
inline constexpr const char* kEquity = "equity.csv";
inline constexpr const char* kPositions = "positions.csv";
inline constexpr const char* kReplayedPrefix = "replayed_";  // of a replay's own three of those
inline constexpr const char* kGivenExposures = "exposures.csv";
inline constexpr const char* kPredictions = "predictions.csv";
inline constexpr const char* kValidationPredictions = "validation_predictions.csv";
inline constexpr const char* kLooks = "looks.json";
inline constexpr const char* kReport = "report.html";
inline constexpr const char* kSummary = "summary.json";  // written last: it marks a finished run
}  // namespace run_files

namespace study_files {
inline constexpr const char* kConfig = "study.yaml";
inline constexpr const char* kOrigin = "origin.json";
inline constexpr const char* kLedger = "trials.jsonl";
inline constexpr const char* kTable = "trials.csv";
inline constexpr const char* kModels = "models";
inline constexpr const char* kBestConfig = "best.yaml";
inline constexpr const char* kBestRun = "best";
inline constexpr const char* kFinalRun = "final";
}  // namespace study_files

// That its flags agree, whatever the folder holds.
Status check_destination(const Destination& destination);

// That the data is not among the files which would be replaced.
Status check_data_is_kept(const Destination& destination, const std::filesystem::path& data);

// Makes `folder`, or if that is empty a fresh one under runs/, named by the time and the label.
Result<std::filesystem::path> make_destination(const std::filesystem::path& folder,
                                               std::string_view label);

// What a run may have written in `folder`, relative to that. Its looks are not among them, since
// they outlast it.
std::vector<std::filesystem::path> files_of_run(const std::filesystem::path& folder);

// Whether `folder` is a run of a user's exposures, which has no model.
bool holds_backtest(const std::filesystem::path& folder);

// Whether `folder` is one of a study's runs, such as best/.
bool is_in_study(const std::filesystem::path& folder);

// The folder of a run in progress, locked against a second writer.
//
// A new run is written in place, so that it can be watched, and stays if it fails. One that
// replaces another is written beside it, and takes its place only in commit(). If that one fails it
// stays only where it has a state to resume from.
class RunFolder {
 public:
  enum class Use : std::uint8_t { kNew, kReplace, kResume };

  // Where the run is that kResume would go on with: an unfinished replacement comes first.
  static std::optional<std::filesystem::path> run_in(const std::filesystem::path& folder);

  // Whether claim() would succeed now. It changes nothing that was not committed already.
  static Status check(const std::filesystem::path& folder, Use use);

  // Where `asked` is empty it makes a fresh one under runs/, named by the time and the model.
  static Result<std::unique_ptr<RunFolder>> claim(const std::filesystem::path& asked, Use use,
                                                  std::string_view model);

  ~RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  const std::filesystem::path& path() const { return folder_; }
  const std::filesystem::path& writing_to() const { return writing_to_; }

  // Where to write one of run_files.
  std::filesystem::path file(std::string_view name) const { return writing_to_ / name; }

  // Also marks the folder as a run that has not finished.
  Status write_config(std::string_view yaml) const;

  // Writes the summary, which ends the run.
  Status commit(std::string_view summary) const;

 private:
  explicit RunFolder(const std::filesystem::path& folder);

  std::filesystem::path folder_;
  std::filesystem::path writing_to_;
  FolderLock lock_;
};

}  // namespace ml
