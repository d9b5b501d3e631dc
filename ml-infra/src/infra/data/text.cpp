#include "infra/data/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <nlohmann/json.hpp>

namespace ml::data {
namespace {

using Signature = std::pair<std::string_view, std::string_view>;

constexpr auto kOtherFormats = std::to_array<Signature>({
    {"\x1F\x8B", "compressed with gzip; unpack it first"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it first"},
    {"\xFD\x37zXZ", "compressed with xz; unpack it first"},
    {"BZh9", "compressed with bzip2; unpack it first"},
    {"PK\x03\x04", "a zip archive or a workbook; unpack it, or save it as CSV"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"},
    {"PAR1", "Parquet; convert it to CSV"},
    {"ARROW1", "Feather; convert it to CSV"},
    {"DBN\x01", "DBN; convert it to CSV"},
    {"DBN\x02", "DBN; convert it to CSV"},
    {"DBN\x03", "DBN; convert it to CSV"},
    {"\xFF\xFE", "UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "UTF-16 text; save it as UTF-8"},
    {"{", "JSON; convert it to CSV"},
    {"[{", "JSON; convert it to CSV"},
    {"[[", "JSON; convert it to CSV"},
    {"[\n", "JSON; convert it to CSV"},
    {"<!", "a web page; download the data again"},
    {"<html", "a web page; download the data again"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull"},
});

}  // namespace

Result<std::string_view> as_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  while (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  if (bytes.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return error(ErrorKind::kData, "the file is empty");
  }
  for (const auto& [start, what] : kOtherFormats) {
    if (bytes.starts_with(start)) return error(ErrorKind::kData, "the file is ", what);
  }
  if (const std::size_t zero = bytes.find('\0'); zero != std::string_view::npos) {
    return error(ErrorKind::kData, "byte ", zero,
                 " is zero, so the file is binary, UTF-16 or damaged; save it as CSV in UTF-8");
  }
  return bytes;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 48;
  const std::string escaped = nlohmann::json(text.substr(0, kLongest))
                                  .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return concat("'", escaped.substr(1, escaped.size() - 2), text.size() > kLongest ? "...'" : "'");
}

std::string excerpts(std::span<const std::string_view> texts) {
  constexpr std::size_t kMost = 20;
  std::string list;
  for (const std::string_view text : texts.first(std::min(kMost, texts.size()))) {
    list += (list.empty() ? "" : ", ") + excerpt(text);
  }
  return texts.size() > kMost ? concat(list, " and ", texts.size() - kMost, " more") : list;
}

}  // namespace ml::data
