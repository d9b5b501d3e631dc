#pragma once

#include <array>
#include <numeric>

namespace ml::cpu {

// In several running sums: a compiler may not reorder a single one, and so cannot vectorise it.
inline float sum_of_squares(const float* values, int count) {
  constexpr int kSums = 32;
  std::array<float, kSums> sums{};
  for (; count >= kSums; count -= kSums, values += kSums) {
    for (int i = 0; i < kSums; ++i) sums[i] += values[i] * values[i];
  }
  for (int i = 0; i < count; ++i) sums[i] += values[i] * values[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

}  // namespace ml::cpu
