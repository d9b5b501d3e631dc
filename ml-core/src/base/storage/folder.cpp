#include <ml/base/storage/detail/folder.hpp>

#include <algorithm>
#include <chrono>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLock = ".lock";
constexpr const char* kStaging = ".replacement";
constexpr const char* kCommitted = ".moving-in";
constexpr const char* kOldFiles = ".old-files";  // in it: a line for each, until they are gone

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

Status rename_path(const fs::path& from, const fs::path& to) {
  std::error_code failure;
  fs::rename(from, to, failure);
  return failure ? cannot("replace", to, failure) : ok();
}

// With the folders that they leave empty.
Status remove_old_files(const fs::path& folder, const fs::path& list) {
  ML_ASSIGN_OR_RETURN(const std::string text, read_file(list, 1U << 26U));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    fs::path name = fs::path(line).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == "..") continue;
    std::error_code failure;
    fs::remove(folder / name, failure);
    if (failure && is_there(folder / name)) return cannot("remove", folder / name, failure);
    for (name = name.parent_path(); !name.empty() && fs::is_empty(folder / name, failure);
         name = name.parent_path()) {
      fs::remove(folder / name, failure);
    }
  }
  make_durable(folder);
  ML_RETURN_IF_ERROR(remove_path(list));
  make_durable(list.parent_path());
  return ok();
}

}  // namespace

FolderLock::FolderLock(const fs::path& folder, LockFile::IfTaken if_taken)
    : file_(folder / kLock, if_taken) {}

Status FolderLock::status() const {
  if (file_.state() != LockFile::State::kTaken) return ok();
  return error(ErrorKind::kConfiguration, file_.path().parent_path().string(),
               ": another run is writing here; wait for it, or choose another --out");
}

fs::path staging_folder(const fs::path& folder) { return folder / kStaging; }

bool is_scratch(const fs::path& entry) {
  return is_draft(entry) || entry.filename() == kLock || entry.filename() == kStaging;
}

Status commit_staged(const fs::path& folder, std::span<const fs::path> old,
                     std::string_view marker) {
  std::string list = concat(marker, "\n");
  for (const fs::path& name : old) list += name.string() + '\n';
  ML_RETURN_IF_ERROR(write_file_atomically(folder / kStaging / kOldFiles, list));
  ML_RETURN_IF_ERROR(rename_path(folder / kStaging, folder / kCommitted));
  make_durable(folder);
  return finish_staged(folder, marker);
}

Status finish_staged(const fs::path& folder, std::string_view marker) {
  const fs::path committed = folder / kCommitted;
  if (!is_there(committed)) return ok();
  if (is_there(committed / kOldFiles))
    ML_RETURN_IF_ERROR(remove_old_files(folder, committed / kOldFiles));
  std::vector<fs::path> names;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(committed, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (is_scratch(entry->path())) {
      entry.disable_recursion_pending();
    } else if (std::error_code unknown; !entry->is_directory(unknown)) {
      names.push_back(entry->path().lexically_relative(committed));
    }
  }
  if (failure) return cannot("read", committed, failure);
  std::ranges::stable_sort(names, {}, [&](const fs::path& name) { return name == marker; });
  for (const fs::path& name : names) {
    ML_RETURN_IF_ERROR(make_folder((folder / name).parent_path()));
    ML_RETURN_IF_ERROR(rename_path(committed / name, folder / name));
    make_durable((folder / name).parent_path());
  }
  return remove_path(committed);
}

// Whoever holds the lock is moving the files in, and may then keep the lock for long.
Status recover_folder(const fs::path& folder, std::string_view marker) {
  while (is_there(folder / kCommitted)) {
    if (const FolderLock lock(folder); lock.status().ok()) return finish_staged(folder, marker);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return ok();
}

}  // namespace ml
