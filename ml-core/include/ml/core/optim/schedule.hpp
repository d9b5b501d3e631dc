#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include <ml/base/host_device.hpp>

namespace ml {

enum class Decay : std::uint8_t { kLinear, kCosine };

// A value as a function of a step count, so that a kernel can work it out from its own counter.
// It rises from 0 over `warmup` steps, while it goes from `first` to `last` over `steps`.
struct Schedule {
  float first = 0;
  float last = first;
  std::int64_t steps = 0;  // at 0 it stays at `first`
  Decay decay = Decay::kLinear;
  std::int64_t warmup = 0;

  // `step` counts from 0.
  ML_HOST_DEVICE float at(std::int64_t step) const {
    float done =
        steps > 0 ? std::fmin(static_cast<float>(step) / static_cast<float>(steps), 1.0F) : 0;
    if (decay == Decay::kCosine) done = 0.5F - (0.5F * std::cos(std::numbers::pi_v<float> * done));
    const float value = first + ((last - first) * done);
    return step < warmup ? value * static_cast<float>(step + 1) / static_cast<float>(warmup)
                         : value;
  }
};

}  // namespace ml
