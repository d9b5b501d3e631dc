#pragma once

#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/direct/learner/objective.hpp>

namespace ml::direct {

// Minus the objective, from the mean and the mean square of a batch's returns. Those are in
// deviations of a fully invested bar's, and the risk aversion is for that unit.
struct Loss {
  static constexpr float kMinVariance = 1e-3F;  // a flat position has a Sharpe ratio too

  Objective objective = Objective::kMeanVariance;
  float risk_aversion = 0;

  // For numbers and for tensors.
  template <class Number>
  Number operator()(const Number& mean, const Number& square) const {
    using std::sqrt;
    if (objective == Objective::kMeanVariance) return (risk_aversion / 2 * square) - mean;
    return -mean / sqrt(square - (mean * mean) + kMinVariance);
  }

  struct Slopes {
    float by_mean;
    float by_square;
  };

  ML_HOST_DEVICE Slopes slopes(float mean, float square) const {
    if (objective == Objective::kMeanVariance) return {-1, risk_aversion / 2};
    const float variance = square - (mean * mean) + kMinVariance;
    const float cube = variance * std::sqrt(variance);
    return {-(square + kMinVariance) / cube, mean / (2 * cube)};
  }
};

}  // namespace ml::direct
