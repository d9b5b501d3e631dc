#include "infra/data/tables/csv_rows.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "infra/data/text.hpp"

namespace ml::data {
namespace {

struct Split {
  std::size_t end = 0;  // of the last cell, which is that of the text if no line ends there
  std::int64_t inner_lines = 0;  // line breaks inside quotes
  const char* failure = nullptr;
};

std::size_t closing_quote(std::string_view text, std::size_t open) {
  std::size_t at = text.find('"', open + 1);
  while (at != kNowhere && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  return at;
}

// Looks at eight bytes at a time, as the bytes of a little-endian word.
inline std::size_t cell_end(std::string_view text, std::size_t at, char separator) {
  constexpr std::uint64_t kOnes = 0x0101'0101'0101'0101;
  for (std::uint64_t word = 0; at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    // The lowest bit that this sets is in the first byte that equals the letter.
    const auto equal_to = [&](char letter) {
      const std::uint64_t difference = word ^ (kOnes * letter);
      return (difference - kOnes) & ~difference & (kOnes << 7U);
    };
    const std::uint64_t ends = equal_to(separator) | equal_to('\n') | equal_to('\r');
    if (ends != 0) return at + std::countr_zero(ends) / 8;
  }
  while (at < text.size() && text[at] != separator && text[at] != '\n' && text[at] != '\r') ++at;
  return at;
}

Split split_row(std::string_view text, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  Split split;
  for (std::size_t start = 0;; start = split.end + 1) {
    while (start < text.size() && text[start] == ' ') ++start;
    std::string_view cell;
    if (start < text.size() && text[start] == '"') {
      const std::size_t close = closing_quote(text, start);
      if (close == kNowhere) return {.end = text.size(), .failure = "a quote is never closed"};
      split.end = cell_end(text, close, separator);
      if (trim(text.substr(close, split.end - close)) != "\"") {
        return {.end = split.end, .failure = "a quoted cell goes on after its closing quote"};
      }
      cell = text.substr(start + 1, close - start - 1);
      split.inner_lines += std::ranges::count(cell, '\n');
    } else {
      split.end = cell_end(text, start, separator);
      cell = text.substr(start, split.end - start);
    }
    const bool is_bare =
        cell.empty() || (is_visible_ascii(cell[0]) && is_visible_ascii(cell.back()));
    if (!is_bare) cell = trim(cell);
    cells.emplace_back(cell.data(), cell.size());
    if (split.end == text.size() || text[split.end] != separator) return split;
  }
}

}  // namespace

std::vector<std::string_view> split_line(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  if (split_row(line, separator, cells).failure != nullptr) cells.clear();
  return cells;
}

Status scan_rows(Stream& stream, std::int64_t line, char separator, const DataLimits& limits,
                 const RowVisitor& visit) {
  const auto refuse = [&](const auto&... why) {
    return fault(stream.name(), ":", line, ": ", why...);
  };
  std::vector<std::string_view> cells;
  for (std::size_t wanted = 1;;) {
    ML_ASSIGN_OR_RETURN(const std::string_view text, stream.peek(wanted));
    if (text.empty()) return ok();
    const Split split = split_row(text, separator, cells);
    if (std::cmp_greater(split.end, limits.line_bytes)) {
      return refuse(split.failure == nullptr ? "the row's" : "a quote is left open, and the row's",
                    " length in bytes is ", over_limit(limits.line_bytes, "line_bytes"));
    }
    // The row, or the two bytes of its line ending, may go on past the buffer.
    if (split.end + 2 > text.size() && text.size() >= wanted) {
      wanted = 2 * text.size();
      continue;
    }
    if (split.failure != nullptr) return refuse(split.failure);
    if (std::cmp_greater(cells.size(), limits.columns)) {
      return refuse("the number of columns is ", over_limit(limits.columns, "columns"));
    }
    if (!visit({.number = line, .cells = cells})) return ok();
    const std::size_t ending = text.substr(split.end).starts_with("\r\n") ? 2 : 1;
    stream.skip(std::min(split.end + ending, text.size()));
    line += split.inner_lines + 1;
    wanted = 1;
  }
}

}  // namespace ml::data
