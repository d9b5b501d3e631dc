#pragma once

#include <ml/base/market/data/regime.hpp>
#include <ml/base/market/execution/target.hpp>

namespace ml {

// What a model is told of a row beside its observation.
struct alignas(8) RowContext {
  ActionMask mask;
  Regime regime = Regime::kRanging;
  bool is_active = true;  // it has a new bar
  bool is_warm = true;    // if not, a model only takes note of that bar
  float volatility = 0;   // by which an ExposureRule scales; 0 leaves the output as it is
  float held = 0;         // the exposure from which its band is measured

  ML_HOST_DEVICE bool is_scored() const { return is_active && is_warm; }
};

struct Scored {
  int instrument = 0;
  Target target;
};

}  // namespace ml
