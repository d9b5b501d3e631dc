#include <ml/base/storage/detail/file.hpp>

#include <array>
#include <cerrno>
#include <new>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ml {
namespace {

// An open file descriptor. Where a call fails, errno says why.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags)
      : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

constexpr const char* kDraftPrefix = ".partial-";

// EINVAL is a file system that has nothing to flush to.
bool flush(int descriptor) { return ::fsync(descriptor) == 0 || errno == EINVAL; }

// Its last holder may have removed or renamed the file since it was opened.
bool is_still_at(const std::filesystem::path& path, int descriptor) {
  struct stat open = {};
  struct stat named = {};
  return ::fstat(descriptor, &open) == 0 && ::lstat(path.c_str(), &named) == 0 &&
         open.st_dev == named.st_dev && open.st_ino == named.st_ino;
}

Status from_errno(ErrorKind kind, const std::filesystem::path& file, std::string_view verb) {
  const std::string cause = std::generic_category().message(errno);
  return error(kind, file.string(), ": cannot ", verb, " the file: ", cause);
}

}  // namespace

Status cannot(std::string_view verb, const std::filesystem::path& path,
              const std::error_code& why) {
  return error(ErrorKind::kOther, path.string(), ": cannot ", verb, " it: ", why.message());
}

Status make_folder(const std::filesystem::path& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  return failure ? cannot("create", folder, failure) : ok();
}

Status remove_path(const std::filesystem::path& path) {
  std::error_code failure;
  std::filesystem::remove_all(path, failure);
  return failure ? cannot("remove", path, failure) : ok();
}

void make_durable(const std::filesystem::path& path) {
  if (const Descriptor open(path, O_RDONLY); open.is_open()) flush(open.number());
}

Result<std::string> read_file(const std::filesystem::path& file, std::size_t limit,
                              ErrorKind kind) try {
  const Descriptor in(file, O_RDONLY);
  if (!in.is_open() && errno == ENOENT) return error(kind, file.string(), ": no such file");
  struct stat about = {};
  if (!in.is_open() || ::fstat(in.number(), &about) != 0) return from_errno(kind, file, "read");
  if (S_ISDIR(about.st_mode)) return error(kind, file.string(), ": this is a folder, not a file");

  const auto too_large = [&] {
    return error(kind, file.string(), ": the file is larger than the limit of ", limit, " bytes");
  };
  if (std::cmp_greater(about.st_size, limit)) return too_large();

  // A pipe has no size, and a file can grow while it is read.
  std::string bytes;
  bytes.reserve(about.st_size);
  std::array<char, 65536> chunk{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(in.number(), chunk.data(), chunk.size()));
    if (count < 0) return from_errno(kind, file, "read");
    if (count == 0) return bytes;
    if (bytes.size() + count > limit) return too_large();
    bytes.append(chunk.data(), count);
  }
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, file.string(), ": the file does not fit in memory");
}

Status write_file_atomically(const std::filesystem::path& file, std::string_view bytes,
                             ErrorKind kind) {
  return write_file_atomically(file, std::span(&bytes, 1), kind);
}

Status write_file_atomically(const std::filesystem::path& file,
                             std::span<const std::string_view> parts, ErrorKind kind) {
  ML_ASSIGN_OR_RETURN(const auto draft, Draft::open(file, LockFile::kWait, kind));
  for (const std::string_view part : parts) ML_RETURN_IF_ERROR(draft->write(part));
  return draft->commit();
}

LockFile::LockFile(std::filesystem::path file, IfTaken if_taken) : path_(std::move(file)) {
  const int how = if_taken == kWait ? LOCK_EX : LOCK_EX | LOCK_NB;
  while (true) {
    descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor_ < 0) return;
    if (TEMP_FAILURE_RETRY(::flock(descriptor_, how)) != 0) {
      state_ = errno == EWOULDBLOCK ? State::kTaken : State::kUnguarded;
      return;
    }
    if (is_still_at(path_, descriptor_)) break;
    ::close(descriptor_);
  }
  state_ = State::kHeld;
}

LockFile::~LockFile() {
  if (descriptor_ < 0) return;
  if (state_ != State::kTaken && is_still_at(path_, descriptor_)) ::unlink(path_.c_str());
  ::close(descriptor_);
}

Result<std::unique_ptr<Draft>> Draft::open(const std::filesystem::path& file,
                                           LockFile::IfTaken if_taken, ErrorKind kind) {
  std::unique_ptr<Draft> draft(new Draft(file, kind));
  // A hash, since the file's own name may be as long as a name can be.
  std::filesystem::path path = file;
  path.replace_filename(concat(kDraftPrefix, std::hash<std::string>()(file.filename())));
  draft->lock_ = std::make_unique<LockFile>(path, if_taken);
  if (draft->lock_->state() == LockFile::State::kUnguarded) {
    draft->lock_ =
        std::make_unique<LockFile>(path.concat(concat("-", ::syscall(SYS_gettid))), if_taken);
  }
  if (draft->lock_->state() == LockFile::State::kTaken) {
    return error(ErrorKind::kConfiguration, file.string(),
                 ": another process is writing it; wait, or choose another file");
  }
  if (draft->lock_->state() == LockFile::State::kFailed ||
      ::ftruncate(draft->lock_->descriptor(), 0) != 0) {
    return from_errno(kind, file, "write");
  }
  return draft;
}

Status Draft::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written =
        TEMP_FAILURE_RETRY(::write(lock_->descriptor(), bytes.data(), bytes.size()));
    if (written < 0) return from_errno(kind_, file_, "write");
    bytes.remove_prefix(written);
  }
  return ok();
}

Status Draft::commit() const {
  if (!flush(lock_->descriptor()) || ::rename(path().c_str(), file_.c_str()) != 0) {
    return from_errno(kind_, file_, "write");
  }
  // The new name is durable only once its folder is.
  const Descriptor folder(file_.has_parent_path() ? file_.parent_path() : ".",
                          O_RDONLY | O_DIRECTORY);
  return !folder.is_open() || flush(folder.number()) ? ok() : from_errno(kind_, file_, "write");
}

bool is_draft(const std::filesystem::path& file) {
  return file.filename().string().starts_with(kDraftPrefix);
}

}  // namespace ml
