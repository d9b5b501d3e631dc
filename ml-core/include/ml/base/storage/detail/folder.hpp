#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include <ml/base/storage/detail/file.hpp>

// How a run, a study or a bundle replaces another in its folder, beside the user's own files.
//
// The new files are written to the folder's staging_folder(), and the old ones stay whole
// meanwhile. One rename commits the change. The files are moved in after that, and if a kill comes
// between, whoever opens the folder next moves the rest.
namespace ml {

// Keeps a second writer out of a folder for as long as it lives. Without locks in the file system,
// or where the folder cannot be written at all, it keeps nobody out.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder,
                      LockFile::IfTaken if_taken = LockFile::kFail);

  // An error where another has the lock.
  Status status() const;

 private:
  LockFile file_;
};

std::filesystem::path staging_folder(const std::filesystem::path& folder);

// Whether this is a lock, a draft or a staging folder, and so says nothing of what its folder
// holds.
bool is_scratch(const std::filesystem::path& entry);

// With the lock held: removes the files `old`, which are relative to the folder, and moves in all
// that was staged. `marker` is the file that says that the folder is whole, and so comes last.
Status commit_staged(const std::filesystem::path& folder,
                     std::span<const std::filesystem::path> old, std::string_view marker);

// Completes a change that was committed, if there is one. The first is for who holds the lock.
Status finish_staged(const std::filesystem::path& folder, std::string_view marker);
Status recover_folder(const std::filesystem::path& folder, std::string_view marker);

}  // namespace ml
