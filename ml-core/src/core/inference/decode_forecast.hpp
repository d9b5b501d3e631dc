#pragma once

#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/core/inference/row_context.hpp>

namespace ml {

// The chance that a normal return has the sign of its forecast. `total` is the forecast over
// `bars` bars, in deviations of one.
ML_HOST_DEVICE inline float sign_confidence(float total, int bars) {
  return std::erfc(-std::abs(total) / std::sqrt(2.0F * static_cast<float>(bars))) / 2;
}

// The largest legal position on the side of the forecast. An item is an instrument.
struct DecodeForecast {
  const float* totals;
  int horizon;
  const RowContext* contexts;
  Target* targets;
  float* gains;

  ML_HOST_DEVICE void operator()(int row) const {
    const float total = totals[row];
    const ActionMask mask = contexts[row].mask;
    const Exposure exposure = total > 0 ? mask.highest : mask.lowest;
    targets[row] = contexts[row].is_scored() && std::isfinite(total)
                       ? Target{.exposure = share_of(exposure),
                                .confidence = sign_confidence(total, horizon),
                                .gain = total * share_of<float>(exposure)}
                       : Target{.gain = NAN};
    gains[row] = targets[row].gain;
  }
};

}  // namespace ml
