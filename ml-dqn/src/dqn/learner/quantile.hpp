#pragma once

#include <ml/core/device/workgroup.hpp>

// QR-DQN for the fused learner's kernels, which say what a head offers.
namespace ml::dqn {

struct QuantileHead {
  int count;
  float cvar;
  float delta;
  bool is_scalar;  // one number under the plain Huber loss

  // In proportion to the mean of the lowest quantiles.
  ML_HOST_DEVICE float score(const float* values) const {
    float sum = 0;
    float left = cvar * static_cast<float>(count);
    for (int i = 0; i < count && left > 0; ++i) {
      sum += (left < 1 ? left : 1) * values[i];
      left -= 1;
    }
    return sum;
  }

  template <class Workgroup>
  ML_HOST_DEVICE void expect(Workgroup workgroup, const float* values, float* next) const {
    for (const int i : workgroup.each_lane(count)) next[i] = values[i];
  }

  template <class Workgroup>
  ML_HOST_DEVICE float compare(Workgroup workgroup, const float* values, const float* next,
                               float reward, float discount, float* slopes) const {
    const auto points = static_cast<float>(count);
    const float share = is_scalar ? 2 : 1 / (delta * points * points);
    float error = 0;
    for (const int i : workgroup.each_lane(count)) {
      const float level = (static_cast<float>(i) + 0.5F) / points;
      const float offset = reward - values[i];
      float slope = 0;
      ML_UNROLL(4)
      for (int j = 0; j < count; ++j) {
        const float miss = offset + (discount * next[j]);
        const float below = miss > delta ? delta : miss;
        const float clipped = below < -delta ? -delta : below;
        const float pull = (miss < 0 ? 1 - level : level) * clipped;
        slope -= pull;
        error += pull * (miss - (0.5F * clipped));
      }
      slopes[i] = share * slope;
    }
    return share * workgroup.sum(error);
  }
};

}  // namespace ml::dqn
