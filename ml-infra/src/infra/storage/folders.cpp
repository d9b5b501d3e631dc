#include "infra/storage/folders.hpp"

#include <string>

#include <absl/time/clock.h>

#include "infra/storage/run_folder.hpp"

namespace ml {

namespace fs = std::filesystem;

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

Result<fs::path> make_fresh_folder(std::string_view label) {
  const std::string now = absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::UTCTimeZone());
  ML_RETURN_IF_ERROR(make_folder("runs"));
  for (int attempt = 1;; ++attempt) {
    fs::path folder = concat("runs/", now, "-", label, attempt > 1 ? concat("-", attempt) : "");
    std::error_code failure;
    if (fs::create_directory(folder, failure)) return folder;
    if (failure) return cannot("create", folder, failure);
  }
}

}  // namespace ml
