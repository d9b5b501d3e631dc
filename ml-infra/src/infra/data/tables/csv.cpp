// Finds the separator, the header and the first row of delimited text.
#include <optional>
#include <set>
#include <utility>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/names.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/tables/csv_rows.hpp"
#include "infra/data/tables/table.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

using Cells = std::vector<std::string_view>;

constexpr std::size_t kFirstLines = 100;
constexpr std::string_view kSeparators = ",;\t| ";

// The first lines of the file.
struct FirstLines {
  struct Line {
    std::string text;
    std::size_t offset = 0;
    std::int64_t number = 0;
  };
  std::vector<Line> lines;  // but for the empty ones
  std::size_t bytes = 0;
};

Result<FirstLines> read_first_lines(const Source& source, const DataLimits& limits) {
  constexpr std::size_t kEnoughBytes = 4U << 20U;
  ML_ASSIGN_OR_RETURN(const StreamPtr stream, source.open());
  FirstLines top;
  for (std::int64_t number = 1; top.lines.size() < kFirstLines && top.bytes < kEnoughBytes;
       ++number) {
    ML_ASSIGN_OR_RETURN(const std::string_view text, stream->peek_line(limits.line_bytes));
    if (text.empty()) break;
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (std::cmp_greater(end, limits.line_bytes)) {
      return fault(source.name, ":", number, ": the row's length in bytes is ",
                   over_limit(limits.line_bytes, "line_bytes"));
    }
    std::string_view line = text.substr(0, end);
    while (take_prefix(line, kByteOrderMark)) {
    }
    if (!trim(line).empty()) {
      top.lines.push_back({std::string(line), top.bytes + end - line.size(), number});
    }
    stream->skip(text.size());
    top.bytes += text.size();
  }
  return top;
}

bool is_value(std::string_view cell) { return is_number(cell) || looks_like_time(cell); }

// A time and a number, and more values than words.
bool is_data(const Cells& cells) {
  const auto values = std::ranges::count_if(cells, is_value);
  const auto words = std::ssize(cells) - values - std::ranges::count_if(cells, is_missing);
  return values >= 2 && values >= words && std::ranges::any_of(cells, looks_like_time) &&
         std::ranges::any_of(cells, is_number);
}

bool is_sparse_data(const Cells& cells) {
  return cells.size() >= 2 && std::ranges::any_of(cells, looks_like_time);
}

std::size_t width_of(const Cells& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

// Symbols such as C and V would pass for names.
bool lists_symbols(const Cells& cells) {
  const auto names = [](Role role) {
    return [role](std::string_view cell) { return rank_of(plain_name(cell), role).has_value(); };
  };
  const auto is_time_column = [&](std::string_view cell) {
    return names(Role::kTime)(cell) && std::ranges::count(cells, cell) == 1;
  };
  return !cells.empty() && names(Role::kSymbol)(cells[0]) &&
         std::set(cells.begin(), cells.end()).size() < width_of(cells) &&
         std::ranges::none_of(cells, is_time_column);
}

// The top, as one separator splits it.
struct Candidate {
  char separator = ',';
  std::vector<Cells> rows;
  Unescaped unescaped;  // a list, so the cells outlast a move
  std::optional<std::size_t> header;
  int roles = 0;               // that the header names
  std::size_t first_data = 0;  // past the rows if there is none
  std::size_t values = 0;      // in the rows of data

  // Names are better evidence than values. Prose has names too, between its spaces.
  auto strength() const {
    return std::pair(roles >= 2 && (separator != ' ' || values > 0) ? roles : 0, values);
  }
};

Candidate read_with(char separator, const FirstLines& top, bool is_sparse) {
  Candidate candidate{.separator = separator};
  std::vector<std::size_t> data;
  for (const FirstLines::Line& line : top.lines) {
    const std::size_t at = candidate.rows.size();
    const Cells& cells =
        candidate.rows.emplace_back(split_line(line.text, separator, candidate.unescaped));
    if (is_sparse ? is_sparse_data(cells) : is_data(cells)) {
      data.push_back(at);
      candidate.values += std::ranges::count_if(cells, is_value);
    } else if (const int roles = count_roles(cells);
               roles > std::max(candidate.roles, 1) && !lists_symbols(cells)) {
      candidate.header = at;
      candidate.roles = roles;
    }
  }
  // A title can look like data too, but seldom is as wide.
  const std::size_t width = data.empty() ? 0 : candidate.rows[data[data.size() / 2]].size();
  std::erase_if(data, [&](std::size_t at) { return candidate.rows[at].size() != width; });
  candidate.first_data = data.empty() ? candidate.rows.size() : data.front();

  if (!candidate.header && !data.empty() && data.front() > 0) {
    const Cells& above = candidate.rows[data.front() - 1];
    // A column of a sparse table may be named by a number, as pandas names one that has no name.
    if (width_of(above) >= width_of(candidate.rows[data.front()]) &&
        (is_sparse ? above.size() >= width : std::ranges::none_of(above, is_value))) {
      candidate.header = data.front() - 1;
    }
  }
  return candidate;
}

// The header of a table of symbols is its first row that names their column.
Candidate read_symbols_with(char separator, const FirstLines& top) {
  const auto names_symbol = [](std::string_view cell) {
    return rank_of(plain_name(cell), Role::kSymbol).has_value();
  };
  Candidate candidate{.separator = separator};
  for (const FirstLines::Line& line : top.lines) {
    const Cells& cells =
        candidate.rows.emplace_back(split_line(line.text, separator, candidate.unescaped));
    if (candidate.header || std::ranges::none_of(cells, names_symbol)) continue;
    candidate.header = candidate.rows.size() - 1;
    candidate.values = cells.size();
  }
  candidate.first_data = candidate.rows.size();
  return candidate;
}

Candidate best_reading(const FirstLines& top, RowsOf rows) {
  Candidate best;
  for (const char separator : kSeparators) {
    if (separator == ' ' && best.values > 0) break;
    Candidate candidate = rows == RowsOf::kSymbols
                              ? read_symbols_with(separator, top)
                              : read_with(separator, top, rows == RowsOf::kSparseTimes);
    if (candidate.strength() > best.strength()) best = std::move(candidate);
  }
  return best;
}

// R writes no name above the times, and so one name fewer than there are columns.
bool lacks_index_name(const Candidate& candidate, const Cells& names) {
  if (candidate.first_data == candidate.rows.size()) return false;
  const Cells& row = candidate.rows[candidate.first_data];
  const auto names_time = [](std::string_view name) {
    return name.empty() || rank_of(plain_name(name), Role::kTime);
  };
  return width_of(row) == names.size() + 1 && looks_like_time(row[0]) &&
         count_roles({names.data(), 1}) > 0 && std::ranges::none_of(names, names_time);
}

// pandas writes a row of symbols next to the names, and then a row that names only the index.
// Gives the row after all of those.
std::size_t join_header_rows(const Candidate& candidate, std::size_t at,
                             std::vector<std::string>& names) {
  const bool names_repeat = std::set(names.begin(), names.end()).size() < names.size();
  const auto join_symbols = [&](const Cells& row) {
    const bool is_labelled = !row.empty() && rank_of(plain_name(row[0]), Role::kSymbol);
    if (width_of(row) != names.size() || !(is_labelled || (names_repeat && row[0].empty())) ||
        std::ranges::any_of(row, is_value) || std::ranges::equal(row, names)) {
      return false;
    }
    for (std::size_t column = 1; column < names.size(); ++column) {
      names[column] = concat("('", names[column], "', '", row[column], "')");
    }
    return true;
  };
  const auto& rows = candidate.rows;
  std::size_t next = at + 1;
  if (next < rows.size() && join_symbols(rows[next])) {
    ++next;
  } else if (at > 0 && names.size() > 2) {
    join_symbols(rows[at - 1]);
  }
  if (next < rows.size() && width_of(rows[next]) == 1 &&
      rank_of(plain_name(rows[next][0]), Role::kTime)) {
    names[0] = rows[next++][0];
  }
  return next;
}

}  // namespace

Result<Table> open_csv(const Source& source, const DataLimits& limits, RowsOf rows) {
  ML_ASSIGN_OR_RETURN(const FirstLines top, read_first_lines(source, limits));
  const Candidate best = best_reading(top, rows);
  if (!best.header && rows == RowsOf::kSymbols)
    return fault(source.name, ": there is no column 'symbol'");
  if (!best.header && best.values == 0) {
    return not_bars(source.name, ": its first ", kFirstLines,
                    " lines hold no header and no row of a",
                    rows == RowsOf::kSparseTimes
                        ? " time and a value; add a header such as time,exposure"
                        : " time and prices; add a header such as time,open,high,low,close,volume");
  }

  Table table{
      .name = source.name,
      .format = concat(source.wrapping, source.is_sheet
                                            ? "a sheet of a workbook"
                                            : "text separated by " + excerpt({&best.separator, 1})),
      .has_lines = true,
      .has_plain_numbers = source.has_plain_numbers,
      .has_semicolons = best.separator == ';',
      .expected_rows = source.size / static_cast<std::int64_t>(top.bytes / top.lines.size())};
  CsvBody body{.source = source, .limits = limits, .separator = best.separator};
  std::size_t first = best.first_data;
  if (best.header) {
    const Cells& names = best.rows[*best.header];
    if (first < *best.header && best.rows[first].size() == names.size()) {
      return fault(table.place(top.lines[first].number), ": there is no header above the data, but",
                   " one on line ", top.lines[*best.header].number, "; move it to the top");
    }
    body.header.assign(names.begin(), names.end());
    table.header.assign(names.begin(),
                        names.begin() + (source.is_sheet ? names.size() : width_of(names)));
    if (lacks_index_name(best, names)) table.header.emplace(table.header.begin());
    first = rows != RowsOf::kSymbols ? join_header_rows(best, *best.header, table.header)
                                     : *best.header + 1;
    if (first == top.lines.size())
      return not_bars(source.name, ": the header has no rows below it");
  } else {
    table.has_names = false;
    for (std::size_t column = 1; column <= best.rows[first].size(); ++column)
      table.header.push_back(std::to_string(column));
    // Rows that are as wide but not sound are to be reported, unlike a title.
    while (first > 0 && best.rows[first - 1].size() == table.header.size() &&
           std::ranges::any_of(best.rows[first - 1], starts_with_digit)) {
      --first;
    }
  }
  body.offset = top.lines[first].offset;
  body.line = top.lines[first].number;
  set_rows(table, std::move(body));
  return table;
}

}  // namespace ml::data
