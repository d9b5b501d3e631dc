#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <ml/base/market/data/bars.hpp>

namespace ml {

// Users' text as a cell of any CSV file. A spreadsheet runs a cell that starts like a formula, so
// such a one gets an apostrophe in front.
std::string text_cell(std::string_view text);

// A number reads back exactly. Users' text must come through text_cell().
template <class Cell>
void append_cell(std::string& csv, const Cell& cell) {
  if constexpr (std::is_arithmetic_v<Cell>) {
    std::array<char, 32> digits{};
    const auto without_minus_zero = cell + 0;
    csv.append(digits.data(), std::to_chars(digits.begin(), digits.end(), without_minus_zero).ptr);
  } else {
    csv += cell;
  }
}

// Ends a row that has been begun.
template <class... Cells>
void append_cells(std::string& csv, const Cells&... cells) {
  ((csv += ',', append_cell(csv, cells)), ...);
  csv += '\n';
}

template <class... Cells>
void append_row(std::string& csv, std::int64_t time_ns, const Cells&... cells) {
  append_cells(csv += format_time(time_ns), cells...);
}

}  // namespace ml
