#include <ml/base/detail/file.hpp>

#include <array>
#include <cerrno>
#include <new>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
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

  bool write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(::write(number_, bytes.data(), bytes.size()));
      if (written < 0) return false;
      bytes.remove_prefix(written);
    }
    return true;
  }

  // EINVAL is a file system that has nothing to flush to.
  bool flush() const { return ::fsync(number_) == 0 || errno == EINVAL; }

 private:
  int number_;
};

Status from_errno(ErrorKind kind, const std::filesystem::path& file, std::string_view verb) {
  const std::string cause = std::generic_category().message(errno);
  return error(kind, file.string(), ": cannot ", verb, " the file: ", cause);
}

}  // namespace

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
  // No two running threads share an id, so writers of one file never share a draft.
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  const std::filesystem::path draft = folder / concat(".partial-", ::gettid());

  const Descriptor out(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (!out.is_open()) return from_errno(kind, file, "write");
  bool written = true;
  for (const std::string_view part : parts) written = written && out.write(part);
  if (!written || !out.flush() || ::rename(draft.c_str(), file.c_str()) != 0) {
    Status failure = from_errno(kind, file, "write");
    ::unlink(draft.c_str());
    return failure;
  }

  // The new name is durable only once its folder is.
  const Descriptor directory(folder, O_RDONLY | O_DIRECTORY);
  return !directory.is_open() || directory.flush() ? ok() : from_errno(kind, file, "write");
}

}  // namespace ml
