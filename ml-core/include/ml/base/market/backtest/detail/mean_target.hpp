#pragma once

#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/base/market/execution/target.hpp>

namespace ml {

struct MeanTarget {
  Target target;  // with the first member's order where they are unanimous, and else a market order
  bool is_unanimous = true;
};

// Of `members` targets that lie `stride` apart. Where one's gain is not finite, the mean is flat.
ML_HOST_DEVICE inline MeanTarget mean_target(const Target* targets, int members,
                                             std::int64_t stride) {
  Target sum;
  bool is_unanimous = true;
  for (int member = 0; member < members; ++member) {
    const Target& own = targets[member * stride];
    sum.exposure += own.exposure;
    sum.confidence += own.confidence;
    sum.gain += own.gain;
    sum.score += own.score;
    is_unanimous = is_unanimous && own.exposure == targets->exposure;
  }
  if (!std::isfinite(sum.gain)) return {{.gain = NAN}};
  Target mean = is_unanimous ? *targets : Target{.exposure = sum.exposure / members};
  mean.confidence = sum.confidence / static_cast<float>(members);
  mean.gain = sum.gain / static_cast<float>(members);
  mean.score = sum.score / static_cast<float>(members);
  return {mean, is_unanimous};
}

}  // namespace ml
