#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <ml/base/status.hpp>

namespace ml::data {

// Bytes that are read once, through a buffer, so that a file's size does not decide the memory
// used. Errors start with the name.
class Stream {
 public:
  explicit Stream(std::string name) : name_(std::move(name)) {}
  virtual ~Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  const std::string& name() const { return name_; }

  // The bytes ahead, valid until the next peek(). Fewer than `min_bytes` only where the stream
  // ends.
  Result<std::string_view> peek(std::size_t min_bytes = 1);

  // The next line with its ending, which is empty at the end. Past `limit` it is left unfinished.
  Result<std::string_view> peek_line(std::int64_t limit);

  // Moves past bytes that peek() gave.
  void skip(std::size_t count) { begin_ += count; }

 private:
  // Fills the start of `buffer`, and says how much of it. 0 is the end.
  virtual Result<std::size_t> read(std::span<char> buffer) = 0;

  std::string name_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t bytes_read_ = 0;
  bool ended_ = false;
};

using StreamPtr = std::unique_ptr<Stream>;

// Bytes that can be read again from their start: a dialect is surveyed before it is read.
struct Source {
  std::string name;
  std::function<Result<StreamPtr>()> open;
  std::int64_t size = 0;           // 0 if unknown
  std::string wrapping;            // what was taken off the bytes, such as "zip, UTF-16LE, "
  std::string path;                // on the disk, or in its archive
  bool is_sheet = false;           // of a workbook, as CSV in UTF-8
  bool has_plain_numbers = false;  // with a decimal point, whatever its language
  bool is_plain_file = false;      // its bytes lie at `path` as they are

  // The first `count` bytes, or all if there are fewer.
  Result<std::string> head(std::size_t count) const;

  // Past `limit` bytes, an error that names `key` under data.limits.
  Result<std::string> read_all(std::int64_t limit, std::string_view key) const;
};

// The bytes of `source`, passed through a Decoder(stream, setting) around each of its streams.
template <class Decoder, class Setting>
Source decoded(const Source& source, std::string_view wrapping, const Setting& setting) {
  return {.name = source.name,
          .open = [open = source.open, setting]() -> Result<StreamPtr> {
            ML_ASSIGN_OR_RETURN(StreamPtr inner, open());
            return std::make_unique<Decoder>(std::move(inner), setting);
          },
          .wrapping = concat(source.wrapping, wrapping, ", ")};
}

Source memory_source(std::string name, std::string bytes);

// A pipe, and standard input, are read into memory, up to `limit` bytes.
Result<Source> file_source(const std::filesystem::path& file, std::int64_t limit);

}  // namespace ml::data
