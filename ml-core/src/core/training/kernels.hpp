#pragma once

#include <ml/base/host_device.hpp>

namespace ml {

struct Accumulate {
  const float* values;
  double* sums;

  ML_HOST_DEVICE void operator()(int index) const { sums[index] += values[index]; }
};

}  // namespace ml
