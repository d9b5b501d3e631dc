#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "infra/data/tables/table.hpp"

// Rows as in RFC 4180, with any line ending and any separator. Where the separator is a space, a
// run of them is one.
namespace ml::data {

// The text of cells that had doubled quotes, and so cannot be views of the file.
using Unescaped = std::list<std::string>;

// The cells of one line. Empty if its quotes are wrong.
std::vector<std::string_view> split_line(std::string_view line, char separator,
                                         Unescaped& unescaped);

// Visits every row of `text`, which starts on line `line` of the file `name`.
Status scan_rows(std::string_view text, std::string_view name, std::int64_t line, char separator,
                 const DataLimits& limits, const RowVisitor& visit);

// Where the first row after position `at` starts, or kNowhere if `text` is too short to tell. The
// text starts with a row.
std::size_t next_row(std::string_view text, std::size_t at, char separator);

std::int64_t count_line_breaks(std::string_view text);

}  // namespace ml::data
