#pragma once

#include <cmath>
#include <numbers>
#include <span>

namespace ml {

struct Sums {
  double distances = 0;     // of x - centre
  double squares = 0;       // of (x - centre)^2
  double loss_squares = 0;  // of min(x, 0)^2
};

// One pass with the widest vectors that this CPU has.
Sums sums_around(double centre, std::span<const double> values);

inline double normal_above(double x) { return std::erfc(x / std::numbers::sqrt2) / 2; }

// The x with normal_above(x) == chance.
inline double normal_exceeded_with(double chance) {
  double low = -40;
  double high = 40;
  for (int halving = 0; halving < 64; ++halving) {
    const double middle = (low + high) / 2;
    (normal_above(middle) > chance ? low : high) = middle;
  }
  return high;
}

}  // namespace ml
