#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/status.hpp>

namespace ml::data {

struct Row {
  std::int64_t line = 0;
  std::vector<std::string_view> cells;  // without the quotes and spaces around them

  // Empty past the end of a short row.
  std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

// Views of a file's text, which must outlive the table.
struct Table {
  std::string file;
  Row header;
  std::vector<Row> rows;

  template <class... Parts>
  Status error_at(std::int64_t line, const Parts&... parts) const {
    return error(ErrorKind::kData, file, ":", line, ": ", parts...);
  }
};

// Finds the header and the separator, and leaves out titles, blank rows and repeats of the header.
// The table has at least one row.
Result<Table> parse_csv(std::string_view text, std::string file);

}  // namespace ml::data
