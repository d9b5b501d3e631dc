#pragma once

#include <ml/base/market/backtest/detail/mean_target.hpp>

namespace ml {

// An item is an instrument.
struct MeanOfTargets {
  const Target* asked;  // [members, instruments]
  int members;
  int instruments;
  Target* targets;
  float* gains;

  ML_HOST_DEVICE void operator()(int row) const {
    targets[row] = mean_target(asked + row, members, instruments).target;
    gains[row] = targets[row].gain;
  }
};

}  // namespace ml
