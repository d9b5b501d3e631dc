#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace ml {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool all_finite(const auto& values) {
  return std::ranges::all_of(values, [](auto value) { return std::isfinite(value); });
}

}  // namespace ml
