#pragma once

#include <cmath>
#include <cstdint>

#include <ml/base/random.hpp>
#include <ml/core/device/workgroup.hpp>

namespace ml {

struct Redraw {
  Random random;
  bool is_uniform;
  std::int64_t* counts;
  float* values;

  ML_HOST_DEVICE void operator()(int index) const {
    const std::int64_t step = counts[index]++;
    const float x = is_uniform ? random.uniform(step, index) : random.normal(step, index);
    values[index] = is_uniform ? x : std::copysign(std::sqrt(std::fabs(x)), x);
  }
};

// An item is a row.
struct Standardize {
  static constexpr int kThreads = 1024;
  static constexpr int kLanes = 32;
  static int scratch_floats() { return kThreads / kLanes; }

  float* values;
  int width;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* scratch) const {
    float* row = values + (std::int64_t{item} * width);
    const auto count = static_cast<float>(width);
    float sum = 0;
    ML_UNROLL(8)
    for (const int i : workgroup.each(width)) sum += row[i];
    const float mean = workgroup.sum_all(sum, scratch) / count;
    float squares = 0;
    ML_UNROLL(8)
    for (const int i : workgroup.each(width)) squares += (row[i] - mean) * (row[i] - mean);
    const float scale = 1 / (std::sqrt(workgroup.sum_all(squares, scratch) / count) + 1e-8F);
    ML_UNROLL(8)
    for (const int i : workgroup.each(width)) row[i] = (row[i] - mean) * scale;
  }
};

}  // namespace ml
