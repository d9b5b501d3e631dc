#include "infra/data/layout/sample.hpp"

#include "infra/data/cells/numbers.hpp"

namespace ml::data {

Result<Sample> Sample::of(const Table& table) {
  constexpr std::size_t kRows = 1000;
  constexpr std::size_t kBytes = 16U << 20U;
  Sample sample;
  std::size_t bytes = 0;
  ML_RETURN_IF_ERROR(table.scan([&](const Row& row) {
    std::vector<std::string>& cells = sample.rows_.emplace_back();
    for (std::size_t column = 0; column < table.header.size(); ++column) {
      bytes += sizeof(std::string) + cells.emplace_back(row[column]).size();
    }
    return sample.size() < kRows && bytes < kBytes;
  }));
  return sample;
}

std::optional<double> Sample::number(std::size_t row, std::size_t column) const {
  const std::optional<double> with_point = parse_number(cell(row, column), '.');
  return with_point ? with_point : parse_number(cell(row, column), ',');
}

std::vector<std::string_view> Sample::values(std::size_t column) const {
  std::vector<std::string_view> values;
  for (const std::vector<std::string>& row : rows_) {
    if (!is_missing(row[column])) values.emplace_back(row[column]);
  }
  return values;
}

bool Sample::mostly(std::size_t column, bool (*passes)(std::string_view)) const {
  const std::vector<std::string_view> cells = values(column);
  return !cells.empty() && 2 * std::ranges::count_if(cells, passes) >= std::ssize(cells);
}

bool Sample::same(std::size_t column, std::size_t other) const {
  return std::ranges::all_of(rows_, [&](const auto& row) { return row[column] == row[other]; });
}

}  // namespace ml::data
