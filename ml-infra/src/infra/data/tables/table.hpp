#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

#include "infra/data/bytes/stream.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/data/cells/typed_cell.hpp"

namespace ml::data {

struct Row {
  std::int64_t number = 0;                  // the line in text, and else the row's count from 1
  std::span<const std::string_view> cells;  // without the quotes and spaces around them
  std::span<const TypedCell> typed;  // in a binary format; where one has a value, `cells` is empty

  // Null for a cell of text.
  const TypedCell* typed_at(std::size_t column) const {
    return column < typed.size() && typed[column].has_value() ? &typed[column] : nullptr;
  }

  // NaN unless the cell is typed, and a finite number.
  double typed_number(std::size_t column) const {
    return column < typed.size() ? typed[column].number() : kNoValue;
  }

  // Any cell as text. Empty past the end of a short row.
  std::string_view operator[](std::size_t column) const {
    if (const TypedCell* cell = typed_at(column)) return cell->text();
    return column < cells.size() ? cells[column] : std::string_view();
  }

  // A typed number, or else as parse_quantity() reads the text.
  std::optional<double> quantity(std::size_t column, char decimal) const {
    const double value = typed_number(column);
    return std::isnan(value) ? parse_quantity((*this)[column], decimal) : value;
  }
};

// The cells last until it returns. False ends the scan.
using RowVisitor = std::function<bool(const Row&)>;

// Visits rows from the first, each time that it is called. Errors are those of the container.
using RowScan = std::function<Status(const RowVisitor&)>;

// Takes the scan of some rows, which it may keep and call on any thread. False ends the cutting.
using BlockVisitor = std::function<bool(RowScan)>;

// Every format becomes rows of cells, so that all share one set of rules.
struct Table {
  std::string name;
  std::string format;               // "gzip, CSV separated by ';'"
  std::vector<std::string> header;  // "1", "2" and so on if the file has no names
  bool has_names = true;
  bool has_lines = false;
  bool has_plain_numbers = false;  // the format fixes the decimal point
  bool has_semicolons = false;     // as spreadsheets write where the decimal mark is a comma
  std::int64_t price_divisor = 0;  // 0 unless the format fixes it
  std::int64_t expected_rows = 0;  // an estimate, or 0

  std::optional<std::size_t> symbol_column;  // where a folder's name gives it
  std::string zone;  // in which the format says that its times were, although they are given in UTC
  RowScan scan;

  // The same rows in blocks of about `bytes`, in order. Empty where the format cannot be cut.
  std::function<Status(std::size_t bytes, const BlockVisitor&)> scan_blocks;

  // "bars.csv:12" or "bars.parquet, row 12"
  std::string place(std::int64_t number) const {
    return concat(name, has_lines ? ":" : ", row ", number);
  }
};

// What a row stands for, which says how to find the header of a CSV file.
enum class RowsOf : std::uint8_t {
  kTimes,
  kSparseTimes,  // whose other cells may all be empty
  kSymbols,
};

// By the source's content, whatever its name.
Result<Table> open_table(const Source& source, const DataOptions& options,
                         RowsOf rows = RowsOf::kTimes);

// Gives a file under folders such as symbol=AAA/ the columns that these stand for.
Status add_partition_columns(const std::string& path, Table& table);

// One for each format. The first two take UTF-8.
Result<Table> open_csv(const Source& source, const DataLimits& limits, RowsOf rows);
Result<Table> open_json(const Source& source, const DataLimits& limits);
Result<Table> open_arrow(const Source& source, const DataLimits& limits);

// An instrument can have several symbols at once, and then is given `symbol` if that is one.
Result<Table> open_dbn(const Source& source, const std::string& symbol);

}  // namespace ml::data
