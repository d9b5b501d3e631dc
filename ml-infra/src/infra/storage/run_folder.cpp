#include "infra/storage/run_folder.hpp"

#include <algorithm>
#include <fstream>
#include <string>

#include <absl/time/clock.h>

#include <ml/base/storage/detail/file.hpp>

#include "infra/monitoring/event_file.hpp"
#include "infra/storage/state_files.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConfigTitle = "# The resolved configuration of an mltrade run.";

// A saved configuration alone is no run: people copy them into their own folders.
bool is_run(const fs::path& folder) {
  std::string title(kConfigTitle.size(), ' ');
  std::ifstream(folder / run_files::kConfig).read(title.data(), std::ssize(title));
  std::error_code absent;
  const bool is_backtest = fs::exists(folder / run_files::kGivenExposures, absent) &&
                           fs::exists(folder / run_files::kLooks, absent);
  return title == kConfigTitle &&
         (is_backtest || fs::is_directory(folder / run_files::kCheckpoints, absent));
}

// Of a run's folder and its checkpoints/, relative to the first.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> names;
  for (const fs::path inner : {"", run_files::kCheckpoints}) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / inner, absent)) {
      const fs::path name = inner / entry.path().filename();
      if (name != run_files::kCheckpoints || !entry.is_directory(absent)) names.push_back(name);
    }
  }
  return names;
}

// Empty, or left by a process that was killed before it had written its configuration.
bool is_unused(const fs::path& folder) {
  return std::ranges::all_of(files_in(folder), [](const fs::path& name) {
    return is_scratch(name) || name == run_files::kOrigin;
  });
}

}  // namespace

Status check_destination(const Destination& destination) {
  if (destination.resume && destination.replace) {
    return error(ErrorKind::kConfiguration, "--resume clashes with --force; choose one");
  }
  if (destination.resume && destination.folder.empty()) {
    return error(ErrorKind::kConfiguration, "--resume needs the run's folder in --out");
  }
  return ok();
}

Status check_data_is_kept(const Destination& destination, const fs::path& data) {
  if (!destination.replace || destination.folder.empty()) return ok();
  for (const fs::path& name : files_of_run(destination.folder)) {
    if (std::error_code absent; !fs::equivalent(destination.folder / name, data, absent)) continue;
    return error(ErrorKind::kConfiguration, data.string(),
                 " is the data, and --force would replace it; choose another --out");
  }
  return ok();
}

Result<fs::path> make_destination(const fs::path& folder, std::string_view label) {
  ML_RETURN_IF_ERROR(make_folder(folder.empty() ? "runs" : folder));
  if (!folder.empty()) return folder;
  const std::string now = absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::UTCTimeZone());
  for (int attempt = 1;; ++attempt) {
    fs::path fresh = concat("runs/", now, "-", label, attempt > 1 ? concat("-", attempt) : "");
    std::error_code failure;
    if (fs::create_directory(fresh, failure)) return fresh;
    if (failure) return cannot("create", fresh, failure);
  }
}

std::vector<fs::path> files_of_run(const fs::path& folder) {
  using namespace run_files;  // NOLINT(google-build-using-namespace)
  std::vector<fs::path> names = {kSummary,   kConfig, kMetrics,     kOrigin,
                                 kBest,      kLast,   kOrders,      kEquity,
                                 kPositions, kReport, kPredictions, kValidationPredictions};
  // Beside a trained model, files of these names are the user's own.
  if (holds_backtest(folder)) {
    names.emplace_back(kGivenExposures);
    for (const char* name : {kOrders, kEquity, kPositions})
      names.emplace_back(concat(kReplayedPrefix, name));
  }
  for (const fs::path& name : files_in(folder)) {
    if (EventFile::is_one(name)) names.push_back(name);
  }
  for (const fs::path& state : state_files(folder / kCheckpoints))
    names.push_back(kCheckpoints / state.filename());
  return names;
}

bool holds_backtest(const fs::path& folder) {
  std::error_code absent;
  return is_run(folder) && fs::exists(folder / run_files::kGivenExposures, absent) &&
         !fs::exists(folder / run_files::kOrigin, absent) &&
         !fs::exists(folder / run_files::kBest, absent);
}

bool is_in_study(const fs::path& folder) {
  std::error_code absent;
  return fs::exists(folder / ".." / study_files::kConfig, absent) &&
         fs::exists(folder / ".." / study_files::kLedger, absent);
}

std::optional<fs::path> RunFolder::run_in(const fs::path& folder) {
  if (folder.empty()) return std::nullopt;
  recover_folder(folder, run_files::kSummary).IgnoreError();  // claim() meets the error again
  if (is_run(staging_folder(folder))) return staging_folder(folder);
  return is_run(folder) ? std::optional(folder) : std::nullopt;
}

Status RunFolder::check(const fs::path& folder, Use use) {
  const auto refuse = [&](std::string_view why) {
    return error(ErrorKind::kConfiguration, folder.string(), ": ", why);
  };
  std::error_code failure;
  if (!fs::exists(folder, failure)) return ok();
  if (!fs::is_directory(folder, failure)) return refuse("this is a file; --out takes a folder");
  ML_RETURN_IF_ERROR(recover_folder(folder, run_files::kSummary));
  if (fs::is_empty(folder, failure)) return ok();
  if (failure) return cannot("read", folder, failure);
  if (is_unused(folder)) return ok();
  if (!is_run(folder)) {
    return refuse("this folder is not empty and holds no run; choose a new or empty one");
  }
  if (use != Use::kNew) return ok();
  return refuse(
      "a run already exists here; go on with --resume, replace it with --force, or choose another "
      "--out");
}

Result<std::unique_ptr<RunFolder>> RunFolder::claim(const fs::path& asked, Use use,
                                                    std::string_view model) {
  ML_ASSIGN_OR_RETURN(const fs::path folder, make_destination(asked, model));
  std::unique_ptr<RunFolder> run(new RunFolder(folder));
  ML_RETURN_IF_ERROR(run->lock_.status());
  ML_RETURN_IF_ERROR(finish_staged(folder, run_files::kSummary));
  ML_RETURN_IF_ERROR(check(folder, use));

  const bool resumes_replacement = use == Use::kResume && is_run(staging_folder(folder));
  if (!resumes_replacement) ML_RETURN_IF_ERROR(remove_path(staging_folder(folder)));
  if (resumes_replacement || (use == Use::kReplace && is_run(folder))) {
    run->writing_to_ = staging_folder(folder);
  }
  ML_RETURN_IF_ERROR(make_folder(run->file(run_files::kCheckpoints)));
  for (const fs::path& name : files_in(run->writing_to_)) {
    if (is_draft(name)) ML_RETURN_IF_ERROR(remove_path(run->writing_to_ / name));
  }
  return run;
}

RunFolder::RunFolder(const fs::path& folder)
    : folder_(folder), writing_to_(folder), lock_(folder) {}

RunFolder::~RunFolder() {
  if (writing_to_ != folder_ && state_files(file(run_files::kCheckpoints)).empty()) {
    remove_path(writing_to_).IgnoreError();
  }
}

Status RunFolder::write_config(std::string_view yaml) const {
  ML_RETURN_IF_ERROR(remove_path(file(run_files::kSummary)));
  return write_file_atomically(file(run_files::kConfig), concat(kConfigTitle, "\n", yaml));
}

Status RunFolder::commit(std::string_view summary) const {
  ML_RETURN_IF_ERROR(write_file_atomically(file(run_files::kSummary), summary));
  if (writing_to_ == folder_) return ok();
  return commit_staged(folder_, files_of_run(folder_), run_files::kSummary);
}

}  // namespace ml
