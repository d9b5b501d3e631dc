#include "infra/data/bytes/stream.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include <ml/infra/data/data_options.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// A file is opened several times to look at its start, so the first read is short.
constexpr std::size_t kFirstChunkBytes = 4096;
constexpr std::size_t kChunkBytes = 65'536;

Status from_errno(std::string_view name) {
  if (errno == ENOENT) return fault(name, ": no such file");
  return fault(name, ": cannot read the file: ", std::generic_category().message(errno));
}

class FileStream final : public Stream {
 public:
  FileStream(std::string name, std::FILE* file) : Stream(std::move(name)), file_(file) {}
  ~FileStream() override {
    if (file_ != stdin) std::fclose(file_);
  }

  static Result<StreamPtr> open(const std::string& name, const std::filesystem::path& path) {
    std::FILE* file = path == kStandardInput ? stdin : std::fopen(path.c_str(), "rbe");
    if (file == nullptr) return from_errno(name);
    return std::make_unique<FileStream>(name, file);
  }

 private:
  Result<std::size_t> read(std::span<char> buffer) override {
    const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file_);
    if (std::ferror(file_) != 0) return from_errno(name());
    return count;
  }

  std::FILE* file_;
};

class MemoryStream final : public Stream {
 public:
  MemoryStream(std::string name, std::shared_ptr<const std::string> bytes)
      : Stream(std::move(name)), bytes_(std::move(bytes)) {}

 private:
  Result<std::size_t> read(std::span<char> buffer) override {
    const std::size_t count = bytes_->copy(buffer.data(), buffer.size(), done_);
    done_ += count;
    return count;
  }

  std::shared_ptr<const std::string> bytes_;
  std::size_t done_ = 0;
};

}  // namespace

Result<std::string_view> Stream::peek(std::size_t min_bytes) {
  while (end_ - begin_ < min_bytes && !ended_) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    const std::size_t chunk = std::clamp(bytes_read_, kFirstChunkBytes, kChunkBytes);
    if (buffer_.size() < end_ + chunk) buffer_.resize(end_ + chunk);
    ML_ASSIGN_OR_RETURN(const std::size_t count, read(std::span(buffer_).subspan(end_)));
    end_ += count;
    bytes_read_ += count;
    ended_ = count == 0;
  }
  return std::string_view(buffer_.data() + begin_, end_ - begin_);
}

Result<std::string_view> Stream::peek_line(std::int64_t limit) {
  for (std::size_t wanted = 1;;) {
    ML_ASSIGN_OR_RETURN(const std::string_view text, peek(wanted));
    const std::size_t end = text.find_first_of("\r\n");
    if (end != kNowhere && end + 1 < text.size()) {
      return text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
    }
    if (text.size() < wanted || std::cmp_greater(text.size(), limit + 2)) return text;
    wanted = 2 * text.size();
  }
}

Result<std::string> Source::head(std::size_t count) const {
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, open());
  ML_ASSIGN_OR_RETURN(const std::string_view bytes, stream->peek(count));
  return std::string(bytes.substr(0, count));
}

Result<std::string> Source::read_all(std::int64_t limit, std::string_view key) const {
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, open());
  std::string bytes;
  while (true) {
    ML_ASSIGN_OR_RETURN(const std::string_view chunk, stream->peek());
    if (chunk.empty()) return bytes;
    if (std::cmp_greater(bytes.size() + chunk.size(), limit)) {
      return fault(stream->name(), ": its size in bytes is ", over_limit(limit, key));
    }
    bytes += chunk;
    stream->skip(chunk.size());
  }
}

Source memory_source(std::string name, std::string bytes) {
  Source source{.name = name, .size = std::ssize(bytes)};
  source.open = [name = std::move(name),
                 kept = std::make_shared<const std::string>(std::move(bytes))] {
    return Result<StreamPtr>(std::make_unique<MemoryStream>(name, kept));
  };
  return source;
}

Result<Source> file_source(const std::filesystem::path& file, std::int64_t limit) {
  const std::string name = file == kStandardInput ? "standard input" : file.string();
  Source source{
      .name = name, .open = [name, file] { return FileStream::open(name, file); }, .path = file};
  std::error_code not_regular;
  source.size = static_cast<std::int64_t>(std::filesystem::file_size(file, not_regular));
  source.is_plain_file = !not_regular && file != kStandardInput;
  if (source.is_plain_file) return source;
  ML_ASSIGN_OR_RETURN(std::string bytes, source.read_all(limit, "unpacked_bytes"));
  return memory_source(name, std::move(bytes));
}

}  // namespace ml::data
