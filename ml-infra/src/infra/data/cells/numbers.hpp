#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "infra/data/text.hpp"

namespace ml::data {

// Empty, or a word for nothing, such as null, NaN or a dash.
bool is_missing(std::string_view cell);

// A finite number whose decimal mark is `decimal`, '.' or ','. It may have groups of thousands, a
// currency and a size: $1,383.94, 1 383,94 EUR, 1.2K. The result is the double nearest to it.
std::optional<double> parse_number(std::string_view cell, char decimal);

// The same for up to 15 digits with at most a decimal mark among them, and NaN for anything else.
// Most cells are of this kind. The digits and the power of ten are exact, so the quotient is
// nearest.
inline double parse_simple_number(std::string_view cell, char decimal) {
  static constexpr std::array kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                         1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  std::uint64_t digits = 0;
  std::size_t at = 0;
  const auto take_digits = [&] {
    for (; at < cell.size() && is_digit(cell[at]); ++at) digits = digits * 10 + (cell[at] - '0');
  };
  take_digits();
  const std::size_t whole = at;
  const bool has_mark = at < cell.size() && cell[at] == decimal;
  if (has_mark) {
    ++at;
    take_digits();
  }
  const std::size_t decimals = has_mark ? at - whole - 1 : 0;
  if (at < cell.size() || whole == 0 || whole + decimals > kPowers.size()) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  return static_cast<double>(static_cast<std::int64_t>(digits)) / kPowers[decimals];
}

// As parse_number(), or a percentage as a share, or true or false as 1 or 0.
std::optional<double> parse_quantity(std::string_view cell, char decimal);

// With either decimal mark.
bool is_number(std::string_view cell);

}  // namespace ml::data
