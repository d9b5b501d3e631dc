#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/numbers.hpp"
#include "infra/data/layout/layout.hpp"

namespace ml::data {

// How a feed of whole prices says that there is none.
inline constexpr std::string_view kNoInteger = "9223372036854775807";

inline bool is_no_price(std::string_view cell) { return is_missing(cell) || cell == kNoInteger; }

// NaN for a cell of text, and for what may be kNoInteger.
inline double typed_price(const Row& row, std::size_t column) {
  const double price = row.typed_number(column);
  return price == static_cast<double>(INT64_MAX) ? kNoValue : price;
}

// Reads the numbers in the rows of one input.
struct RowNumbers {
  const Input* input;
  char decimal;

  // Whether the row has a cell for each column, and nothing after them.
  bool fits(const Row& row) const {
    const std::size_t width = input->table.header.size();
    return row.cells.size() >= width &&
           std::all_of(row.cells.begin() + width, row.cells.end(), is_missing);
  }

  Status misfit(const Row& row) const {
    return fault("the row has ", counted(std::ssize(row.cells), "cell"), " and the table has ",
                 counted(std::ssize(input->table.header), "column"));
  }

  // These two give NaN for what is no number.
  double number(const Row& row, std::size_t column) const {
    if (const double typed = row.typed_number(column); !std::isnan(typed)) return typed;
    const std::string_view cell = row[column];
    const double simple = parse_simple_number(cell, decimal);
    return std::isnan(simple) ? parse_number(cell, decimal).value_or(kNoValue) : simple;
  }

  double price(const Row& row, std::size_t column) const {
    double value = typed_price(row, column);
    if (std::isnan(value)) value = parse_simple_number(row.cells[column], decimal);
    if (std::isnan(value)) {
      const std::string_view cell = row[column];
      // 110'165 is a bond's price in 32nds more often than a Swiss one in thousands.
      const bool like_bond = cell.size() > 4 && cell[cell.size() - 4] == '\'';
      if (cell.empty() || like_bond || cell == kNoInteger) return kNoValue;
      value = parse_number(cell, decimal).value_or(kNoValue);
    }
    return input->layout.price_divisor == 1 ? value : value / input->layout.price_divisor;
  }

  Status no_number(const Row& row, std::size_t column) const {
    const std::string name = excerpt(input->table.header[column]);
    if (is_no_price(row[column])) return fault("column ", name, " has no value");
    return fault(excerpt(row[column]), " in column ", name, " is not a number with a decimal ",
                 decimal == '.' ? "point" : "comma");
  }

  // In a row without a price, whether what stands for the time shows it to be a note.
  bool is_note(const Row& row) const {
    const std::string_view time = row[input->layout.time];
    return !looks_like_time(time) &&
           std::ranges::none_of(input->layout.price_columns(),
                                [&](std::size_t at) { return is_number(row[at]); });
  }
};

}  // namespace ml::data
