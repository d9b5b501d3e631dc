#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include <ml/base/status.hpp>

namespace ml {

// Errors name the file and the cause, and are of the kind that the caller passes.

// "PATH: cannot VERB it: WHY"
Status cannot(std::string_view verb, const std::filesystem::path& path, const std::error_code& why);

Status make_folder(const std::filesystem::path& folder);
Status remove_path(const std::filesystem::path& path);

// Waits until a file, or a folder's names, would outlast a power cut.
void make_durable(const std::filesystem::path& path);

// The whole of a file or a pipe. More than `limit` bytes is an error.
Result<std::string> read_file(const std::filesystem::path& file, std::size_t limit,
                              ErrorKind kind = ErrorKind::kOther);

// After an error, a crash or a power cut the file is the old one or the new one, never a mixture.
// Its folder must exist.
Status write_file_atomically(const std::filesystem::path& file, std::string_view bytes,
                             ErrorKind kind = ErrorKind::kOther);

// The same for content in several parts, which are not copied.
Status write_file_atomically(const std::filesystem::path& file,
                             std::span<const std::string_view> parts,
                             ErrorKind kind = ErrorKind::kOther);

// A file that is made for as long as this lives, and that one process at a time can hold. It is
// open for writing, without which NFS gives no lock. The next holder takes over one that a kill
// left.
class LockFile {
 public:
  enum IfTaken : bool { kFail, kWait };
  enum class State : std::uint8_t {
    kHeld,
    kTaken,      // by another
    kUnguarded,  // the file is open, but its file system has no locks
    kFailed,     // to make the file; errno says why
  };

  LockFile(std::filesystem::path file, IfTaken if_taken);
  ~LockFile();
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;

  State state() const { return state_; }
  int descriptor() const { return descriptor_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  State state_ = State::kFailed;
};

// The next content of a file, which takes its place whole or not at all. Each file has one draft,
// so its writers take turns, and kills leave no more than that one behind.
class Draft {
 public:
  // With kFail, another writer is an error of the kind kConfiguration.
  static Result<std::unique_ptr<Draft>> open(const std::filesystem::path& file,
                                             LockFile::IfTaken if_taken,
                                             ErrorKind kind = ErrorKind::kOther);

  // Write through either this or a stream on path().
  Status write(std::string_view bytes) const;
  const std::filesystem::path& path() const { return lock_->path(); }

  Status commit() const;

 private:
  Draft(std::filesystem::path file, ErrorKind kind) : file_(std::move(file)), kind_(kind) {}

  std::filesystem::path file_;
  ErrorKind kind_;
  std::unique_ptr<LockFile> lock_;
};

// By its name.
bool is_draft(const std::filesystem::path& file);

}  // namespace ml
