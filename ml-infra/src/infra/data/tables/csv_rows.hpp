#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "infra/data/bytes/stream.hpp"
#include "infra/data/tables/table.hpp"

// Rows as in RFC 4180, with any line ending and any separator. A doubled quote inside a cell stays
// doubled. Where the separator is a space, a run of them is one.
namespace ml::data {

// The cells of one line. Empty if its quotes are wrong.
std::vector<std::string_view> split_line(std::string_view line, char separator);

// Visits every row of `stream`, which is at the start of line `line`.
Status scan_rows(Stream& stream, std::int64_t line, char separator, const DataLimits& limits,
                 const RowVisitor& visit);

}  // namespace ml::data
