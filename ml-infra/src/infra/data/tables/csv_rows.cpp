#include "infra/data/tables/csv_rows.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/names.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

struct Split {
  std::size_t end = 0;  // of the last cell, which is that of the text if no line ends there
  std::int64_t inner_lines = 0;  // line breaks inside quotes
  const char* failure = nullptr;
};

// Counts in bytes and without branches, so that the loop is vectorised.
std::int64_t count_line_breaks(std::string_view text) {
  constexpr std::size_t kRun = 240;
  std::int64_t breaks = text.ends_with('\n') || text.ends_with('\r') ? 1 : 0;
  for (std::size_t first = 0; first + 1 < text.size(); first += kRun) {
    std::uint8_t count = 0;
    for (std::size_t at = first; at < std::min(first + kRun, text.size() - 1); ++at) {
      const char last_of_break = text[at + 1] == '\n' ? '\n' : '\r';
      count += static_cast<int>(text[at] == '\n') | static_cast<int>(text[at] == last_of_break);
    }
    breaks += count;
  }
  return breaks;
}

std::size_t closing_quote(std::string_view text, std::size_t open) {
  std::size_t at = text.find('"', open + 1);
  while (at != kNowhere && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  return at;
}

std::size_t cell_end(std::string_view text, std::size_t at, char separator) {
  while (at < text.size() && text[at] != separator && text[at] != '\n' && text[at] != '\r') ++at;
  return at;
}

std::string_view without_doubled_quotes(std::string_view cell, Unescaped& unescaped) {
  if (cell.find('"') == kNowhere) return cell;
  return unescaped.emplace_back(absl::StrReplaceAll(std::string(cell), {{R"("")", R"(")"}}));
}

inline void add_trimmed(std::string_view cell, std::vector<std::string_view>& cells) {
  if (!cell.empty() && !(is_visible_ascii(cell[0]) && is_visible_ascii(cell.back()))) {
    cell = trim(cell);
  }
  cells.emplace_back(cell.data(), cell.size());
}

// Splits a row sixteen bytes at a time, and gives its end. It gives up, with kNowhere, at a quote
// and where fewer bytes are left.
std::size_t split_bare_row(std::string_view text, char separator,
                           std::vector<std::string_view>& cells) {
  using Letters = char __attribute__((vector_size(16)));
  using Words = std::uint64_t __attribute__((vector_size(16)));  // little-endian
  cells.clear();
  std::size_t start = 0;
  for (std::size_t at = 0; at + sizeof(Letters) <= text.size(); at += sizeof(Letters)) {
    Letters letters;
    std::memcpy(&letters, text.data() + at, sizeof letters);
    const auto stops = std::bit_cast<Words>((letters == separator) | (letters == '\n') |
                                            (letters == '\r') | (letters == '"'));
    // A product gathers one bit of each byte in the highest.
    const auto bits_of = [](std::uint64_t word) {
      return (word & 0x8040'2010'0804'0201) * 0x0101'0101'0101'0101 >> 56U;
    };
    for (auto bits = bits_of(stops[0]) | bits_of(stops[1]) << 8U; bits != 0; bits &= bits - 1) {
      const std::size_t end = at + std::countr_zero(bits);
      const char stop = text[end];
      if (stop == '"') return kNowhere;
      add_trimmed({text.data() + start, end - start}, cells);
      if (stop != separator) return end;
      start = end + 1;
    }
  }
  return kNowhere;
}

Split split_row(std::string_view text, char separator, std::vector<std::string_view>& cells,
                Unescaped& unescaped) {
  if (separator != ' ') {
    if (const std::size_t end = split_bare_row(text, separator, cells); end != kNowhere) {
      return {.end = end};
    }
  }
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
      split.inner_lines += count_line_breaks(cell);
      cell = without_doubled_quotes(cell, unescaped);
    } else {
      split.end = cell_end(text, start, separator);
      cell = {text.data() + start, split.end - start};
    }
    add_trimmed(cell, cells);
    if (split.end == text.size() || text[split.end] != separator) return split;
  }
}

std::size_t line_ending_bytes(std::string_view text, std::size_t end) {
  return text.substr(end).starts_with("\r\n") ? 2 : 1;
}

// A position up to `at` that is outside quotes whatever came before it: a lone quote after a letter
// or a digit closes a cell, or else is part of a bare one.
std::size_t outside_quotes(std::string_view text, std::size_t at) {
  while (const auto* quote = static_cast<const char*>(memrchr(text.data(), '"', at))) {
    at = quote - text.data();
    if (at > 0 && absl::ascii_isalnum(text[at - 1]) && text[at + 1] != '"') return at + 1;
  }
  return 0;
}

bool opens_cell(std::string_view text, std::size_t quote, char separator) {
  while (quote > 0 && text[quote - 1] == ' ' && separator != ' ') --quote;
  const char before = quote > 0 ? text[quote - 1] : '\n';
  return before == separator || before == '\n' || before == '\r';
}

// Where the first row after position `at` starts, or kNowhere if `text` is too short to tell. The
// text starts with a row.
std::size_t next_row(std::string_view text, std::size_t at, char separator) {
  std::size_t end = text.find_first_of("\r\n", at);
  if (end == kNowhere) return kNowhere;
  for (std::size_t quote = text.find('"', outside_quotes(text, at)); quote < end;
       quote = text.find('"', quote + 1)) {
    if (!opens_cell(text, quote, separator)) continue;
    quote = closing_quote(text, quote);
    if (quote > end) end = text.find_first_of("\r\n", quote);
    if (end == kNowhere) return kNowhere;
  }
  return end + 1 < text.size() ? end + line_ending_bytes(text, end) : kNowhere;
}

bool is_blank_or_header(const std::vector<std::string_view>& cells, const CsvBody& body) {
  return std::ranges::all_of(cells, &std::string_view::empty) ||
         std::ranges::equal(cells, body.header);
}

// `text` holds whole rows, and starts on line `line`.
Status scan_rows(const CsvBody& body, std::string_view text, std::int64_t line,
                 const RowVisitor& visit) {
  const DataLimits& limits = body.limits;
  const auto refuse = [&](const auto&... why) {
    return fault(body.source.name, ":", line, ": ", why...);
  };
  std::vector<std::string_view> cells;
  while (!text.empty()) {
    Unescaped unescaped;
    const Split split =
        split_row(text.substr(0, limits.line_bytes + 1), body.separator, cells, unescaped);
    if (std::cmp_greater(split.end, limits.line_bytes)) {
      return refuse(split.failure == nullptr ? "the row's" : "a quote is left open, and the row's",
                    " length in bytes is ", over_limit(limits.line_bytes, "line_bytes"));
    }
    if (split.failure != nullptr) return refuse(split.failure);
    if (std::cmp_greater(cells.size(), limits.columns)) {
      return refuse("the number of columns is ", over_limit(limits.columns, "columns"));
    }
    const bool has_numbers = std::ranges::any_of(cells, starts_with_digit);
    if (has_numbers || !is_blank_or_header(cells, body)) {
      if (!has_numbers && count_roles(cells) >= 2) {
        return refuse("this header differs from the first; give the file one header");
      }
      if (!visit({.number = line, .cells = cells})) break;
    }
    text.remove_prefix(std::min(split.end + line_ending_bytes(text, split.end), text.size()));
    line += split.inner_lines + 1;
  }
  return ok();
}

// Up to the first end of a row past `bytes`. A row over the limit is left unfinished, for the scan
// to refuse.
Result<std::string_view> peek_rows(Stream& stream, std::size_t bytes, const CsvBody& body) {
  for (std::size_t ahead = 1024;; ahead *= 2) {
    ML_ASSIGN_OR_RETURN(const std::string_view text, stream.peek(bytes + ahead));
    const std::size_t end = next_row(text, bytes, body.separator);
    const bool is_last = text.size() < bytes + ahead;
    if (end != kNowhere || is_last || std::cmp_greater(ahead, body.limits.line_bytes + 2)) {
      return text.substr(0, end);
    }
  }
}

Status scan_blocks(const std::shared_ptr<const CsvBody>& body, std::size_t bytes,
                   const BlockVisitor& visit) {
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, body->source.open());
  ML_ASSIGN_OR_RETURN(const std::string_view top, stream->peek(body->offset));
  stream->skip(std::min(body->offset, top.size()));
  for (std::int64_t line = body->line;;) {
    ML_ASSIGN_OR_RETURN(const std::string_view text, peek_rows(*stream, bytes, *body));
    RowScan block = [body, rows = std::string(text), line](const RowVisitor& visit_row) {
      return scan_rows(*body, rows, line, visit_row);
    };
    if (text.empty() || !visit(std::move(block))) return ok();
    line += count_line_breaks(text);
    stream->skip(text.size());
  }
}

}  // namespace

std::vector<std::string_view> split_line(std::string_view line, char separator,
                                         Unescaped& unescaped) {
  std::vector<std::string_view> cells;
  if (split_row(line, separator, cells, unescaped).failure != nullptr) cells.clear();
  return cells;
}

void set_rows(Table& table, CsvBody body) {
  table.scan_blocks =
      std::bind_front(scan_blocks, std::make_shared<const CsvBody>(std::move(body)));
  table.scan = [blocks = table.scan_blocks](const RowVisitor& visit) {
    constexpr std::size_t kBytes = 32U << 10U;  // most scans stop early
    Status status;
    bool goes_on = true;
    ML_RETURN_IF_ERROR(blocks(kBytes, [&](const RowScan& block) {
      status = block([&](const Row& row) { return goes_on = visit(row); });
      return goes_on && status.ok();
    }));
    return status;
  };
}

}  // namespace ml::data
