#pragma once

#include <span>
#include <vector>

namespace ml {

struct GatedRegressionOptions {
  int effects = 5;  // in each of its sparse regressions
  int gates = 0;
  double min_bayes_factor = 10;
};

// forecast = sum + value_1 * tanh(gate_1) + value_2 * tanh(gate_2) + ...
//
// Each term is a weight for every input, and last a bias. Most weights are exactly 0.
struct GatedRegression {
  using Term = std::vector<double>;
  struct Unit {
    Term value;
    Term gate;
  };

  Term sum;
  std::vector<Unit> units;
  std::vector<float> fitted;  // the forecast of each row, whose mean is 0
};

// A sparse regression, with up to `gates` units for effects that hold only in some states, or
// change their sign with them. A unit is added where the slope of one input differs between the two
// sides of a threshold on another, beyond what chance gives among all such pairs. Its value and
// its gate then take in further inputs, as sparse regressions. Without evidence all terms are 0.
//
// `inputs` is [rows, width], with columns of about one scale, and `target` is [rows].
GatedRegression fit_gated_regression(std::span<const float> inputs, int width,
                                     std::span<const float> target,
                                     const GatedRegressionOptions& options);

}  // namespace ml
