// Hive's partitions: a column that is the same in all rows of a file is left out of it, and written
// into the name of a folder above it.
#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <utility>

#include "infra/data/cells/names.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/tables/table.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// BTC%2FUSD is BTC/USD.
std::string partition_value(std::string_view text) {
  if (text == "__HIVE_DEFAULT_PARTITION__") return "";
  std::string value;
  while (!text.empty()) {
    std::uint8_t byte = 0;
    const char* digits = text.data() + 1;
    const bool is_escape = text.size() > 2 && text[0] == '%' &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    value += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return value;
}

// A row that is too short stays so.
RowScan with_cell(RowScan scan, std::size_t column, const std::string& value) {
  return [scan = std::move(scan), column, value](const RowVisitor& visit) {
    std::vector<std::string_view> cells;
    return scan([&](const Row& row) {
      cells.assign(row.cells.begin(), row.cells.end());
      if (cells.size() >= column)
        cells.emplace(cells.begin() + static_cast<std::ptrdiff_t>(column), value);
      return visit({row.number, cells, row.typed});
    });
  };
}

void add_column(Table& table, const std::string& name, const std::string& value) {
  const std::size_t column = table.header.size();
  table.header.push_back(name);
  table.scan = with_cell(table.scan, column, value);
  if (!table.scan_blocks) return;
  table.scan_blocks = [scan_blocks = table.scan_blocks, column, value](std::size_t bytes,
                                                                       const BlockVisitor& visit) {
    return scan_blocks(
        bytes, [&](RowScan block) { return visit(with_cell(std::move(block), column, value)); });
  };
}

// A file's own column comes before any key but the plainest, since asset=equity is no symbol.
bool gives_symbol(const std::string& key, const Table& table) {
  constexpr auto kIds =
      std::to_array<std::string_view>({"sym", "permno", "isin", "cusip", "figi", "instrumentid",
                                       "stockcode", "coin", "productid", "market"});
  const auto names_symbol = [](const std::string& name) {
    return rank_of(plain_name(name), Role::kSymbol).has_value();
  };
  if (key == "symbol" || key == "ticker") return true;
  return (names_symbol(key) || std::ranges::count(kIds, key) > 0) &&
         std::ranges::none_of(table.header, names_symbol);
}

Result<bool> has_times(const Table& table) {
  bool found = false;
  ML_RETURN_IF_ERROR(table.scan([&](const Row& row) {
    for (std::size_t at = 0; at < row.cells.size(); ++at) found = found || looks_like_time(row[at]);
    return false;
  }));
  return found;
}

}  // namespace

// Other keys, such as a year or an hour, only repeat a part of the time.
Status add_partition_columns(const std::string& path, Table& table) {
  for (const std::string folder : std::filesystem::path(path).parent_path()) {
    const std::size_t equals = folder.find('=');
    const std::string key = folder.substr(0, equals);
    if (equals == kNowhere || std::ranges::count(table.header, key) > 0) continue;
    const std::string value = partition_value(std::string_view(folder).substr(equals + 1));
    if (gives_symbol(plain_name(key), table)) {
      table.symbol_column = table.header.size();
      add_column(table, key, value);
    } else if (looks_like_time(value)) {
      ML_ASSIGN_OR_RETURN(const bool has_own, has_times(table));
      if (!has_own) add_column(table, key, value);
    }
  }
  return ok();
}

}  // namespace ml::data
