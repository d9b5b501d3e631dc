#include <algorithm>
#include <optional>

#include "infra/data/columns.hpp"
#include "infra/data/table.hpp"
#include "infra/data/text.hpp"

namespace ml::data {
namespace {

constexpr std::size_t kMaxRowBytes = 65'536;
constexpr int kMaxHeaderLine = 100;
constexpr std::string_view kSeparators = ",;\t|";
constexpr std::size_t kNowhere = std::string_view::npos;

std::string_view trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  for (std::size_t before = kNowhere; text.size() != before;) {
    before = text.size();
    if (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
    if (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  }
  return text;
}

// A place in the text. Rows are those of RFC 4180, with any line ending and any separator; a
// doubled quote inside a cell stays doubled.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  std::int64_t line() const { return line_; }

  void skip_line() {
    skip(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    skip(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
  }

  Result<Row> take_row(char separator) {
    Row row{.line = line_};
    const std::string_view window = rest_.substr(0, kMaxRowBytes + 1);
    const auto ends_cell = [&](char c) { return c == separator || c == '\n' || c == '\r'; };
    for (std::size_t start = 0;;) {
      const std::size_t first = window.find_first_not_of(' ', start);
      const bool quoted = first != kNowhere && window[first] == '"';
      const std::size_t close = quoted ? closing_quote(window, first) : start;
      if (close == kNowhere) return error(ErrorKind::kData, "a quote is never closed");
      const std::size_t end =
          std::find_if(window.begin() + close, window.end(), ends_cell) - window.begin();
      if (end > kMaxRowBytes) {
        return error(ErrorKind::kData, "the row is over the limit of ", kMaxRowBytes, " bytes");
      }
      if (quoted && trim(window.substr(close, end - close)) != "\"") {
        return error(ErrorKind::kData, "a quoted cell goes on after its closing quote");
      }
      row.cells.push_back(trim(quoted ? window.substr(first + 1, close - first - 1)
                                      : window.substr(start, end - start)));
      if (end == window.size() || window[end] != separator) {
        skip(end);
        skip_line();
        return row;
      }
      start = end + 1;
    }
  }

 private:
  static std::size_t closing_quote(std::string_view text, std::size_t open) {
    std::size_t at = text.find('"', open + 1);
    while (at != kNowhere && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
    return at;
  }

  void skip(std::size_t count) {
    for (std::size_t at = 0; at < count; ++at) {
      if (rest_[at] == '\n' || (rest_[at] == '\r' && !rest_.substr(at).starts_with("\r\n")))
        ++line_;
    }
    rest_.remove_prefix(count);
  }

  std::string_view rest_;
  std::int64_t line_ = 1;
};

bool is_blank(const Row& row) { return std::ranges::all_of(row.cells, &std::string_view::empty); }

bool looks_like_data(const Row& row) {
  const auto numbers = std::ranges::count_if(row.cells, starts_with_digit);
  const auto blanks = std::ranges::count_if(row.cells, &std::string_view::empty);
  return numbers >= 2 && 2 * numbers > std::ssize(row.cells) - blanks;
}

struct Start {
  Cursor cursor;  // at the header
  char separator;
};

// The header is the line above the data, under the separator, that has the most known names.
Result<Start> find_header(std::string_view text, const Table& table) {
  std::optional<Start> best;
  int most_names = 0;
  std::int64_t data_line = 0;
  Status fault;
  for (Cursor at(text); !at.at_end() && at.line() <= kMaxHeaderLine && data_line == 0;
       at.skip_line()) {
    for (const char separator : kSeparators) {
      const Result<Row> row = Cursor(at).take_row(separator);
      if (!row.ok()) {
        if (separator == ',') fault.Update(table.error_at(at.line(), message_of(row.status())));
      } else if (looks_like_data(*row)) {
        data_line = at.line();
      } else if (const int names = count_known_names(*row); names > 0 && names >= most_names) {
        best = {.cursor = at, .separator = separator};
        most_names = names;
      }
    }
  }
  if (best) return *best;
  if (data_line == 0 && !fault.ok()) return fault;
  return table.error_at(std::max<std::int64_t>(data_line, 1),
                        "there is no header with known names ",
                        data_line > 0 ? "above the data" : "near the top",
                        "; add one such as time,open,high,low,close,volume");
}

}  // namespace

Result<Table> parse_csv(std::string_view text, std::string file) {
  Table table{.file = std::move(file)};
  ML_ASSIGN_OR_RETURN(Start start, find_header(text, table));
  ML_ASSIGN_OR_RETURN(table.header, start.cursor.take_row(start.separator));

  while (!start.cursor.at_end()) {
    Result<Row> row = start.cursor.take_row(start.separator);
    if (!row.ok()) return table.error_at(start.cursor.line(), message_of(row.status()));
    if (is_blank(*row) || row->cells == table.header.cells) continue;
    if (std::ranges::none_of(row->cells, starts_with_digit) && count_known_names(*row) >= 2) {
      return table.error_at(row->line, "this header differs from the one on line ",
                            table.header.line, "; give the file one header");
    }
    table.rows.push_back(*std::move(row));
  }
  if (table.rows.empty())
    return table.error_at(table.header.line, "the header has no rows below it");
  while (table.header.cells.back().empty()) table.header.cells.pop_back();
  return table;
}

}  // namespace ml::data
