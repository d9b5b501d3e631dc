#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "infra/data/tables/table.hpp"

namespace ml::data {

// Some rows of a table, to be scanned again.
class KeptRows {
 public:
  void add(const Row& row);
  // Only these of its cells.
  void add(const Row& row, std::span<const std::size_t> columns);

  // `table`, with these rows in place of its own.
  Table in_place_of(Table table) &&;

 private:
  struct Shape {
    std::int64_t number = 0;
    std::uint32_t cells = 0;
    std::uint32_t typed = 0;
  };

  void scan(const RowVisitor& visit) const;

  std::vector<Shape> rows_;
  std::vector<std::uint32_t> lengths_;
  std::string text_;
  std::vector<TypedValue> values_;
};

}  // namespace ml::data
