#pragma once

#include <span>

namespace ml {

struct Sums {
  double distances = 0;     // of x - centre
  double squares = 0;       // of (x - centre)^2
  double loss_squares = 0;  // of min(x, 0)^2
};

// One pass with the widest vectors that this CPU has.
Sums sums_around(double centre, std::span<const double> values);

}  // namespace ml
