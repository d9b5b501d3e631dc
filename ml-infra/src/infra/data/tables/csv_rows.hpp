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

// Delimited text below its header.
struct CsvBody {
  Source source;
  DataLimits limits;
  char separator = ',';
  std::size_t offset = 0;  // this and the next are of the first row
  std::int64_t line = 0;
  std::vector<std::string> header;  // as it is written
};

// Gives `table` the body's rows, but for blank ones and repeats of the header.
void set_rows(Table& table, CsvBody body);

}  // namespace ml::data
