#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "infra/data/tables/table.hpp"

namespace ml::data {

// The first rows of a table, by which its columns are identified.
class Sample {
 public:
  static Result<Sample> of(const Table& table);

  std::size_t size() const { return rows_.size(); }

  std::string_view cell(std::size_t row, std::size_t column) const { return rows_[row][column]; }

  // With whichever decimal mark fits.
  std::optional<double> number(std::size_t row, std::size_t column) const;

  // Those that are not missing.
  std::vector<std::string_view> values(std::size_t column) const;

  // Whether the column has values, and most of them pass.
  bool mostly(std::size_t column, bool (*passes)(std::string_view)) const;

  bool same(std::size_t column, std::size_t other) const;

 private:
  std::vector<std::vector<std::string>> rows_;  // each as wide as the header
};

}  // namespace ml::data
