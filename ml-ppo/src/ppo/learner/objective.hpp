#pragma once

#include <cmath>
#include <cstdint>

#include <ml/core/device/workgroup.hpp>

namespace ml::ppo {

// The loss is the mean over rows of
//
//   policy loss + value_weight * value loss - entropy_weight * entropy
//
// With r the action's probability over what it was and A its advantage, the policy loss is
// -min(r A, clamp(r, 1 - clip, 1 + clip) A). The value loss is the larger squared error: of the
// value, or of the value kept within value_clip of what it was.
struct Objective {
  float clip;
  float value_clip;  // may be infinite
  float value_weight;
  float entropy_weight;

  // A row's part of the loss before its weight, and the gradient by the first argument.
  struct Term {
    float loss;
    float slope;
  };
  struct PolicyTerm : Term {
    float divergence;
    float clipped;  // 0 or 1
  };

  ML_HOST_DEVICE PolicyTerm policy_term(float log_p, float old_log_p, float advantage) const {
    const float log_ratio = log_p - old_log_p;
    const float ratio = std::exp(log_ratio);
    const float near = 1 + within(ratio - 1, clip);
    const bool is_outside = std::fabs(ratio - 1) > clip;
    const bool is_held = is_outside && near * advantage < ratio * advantage;
    return {{-(is_held ? near : ratio) * advantage, is_held ? 0 : -ratio * advantage},
            ratio - 1 - log_ratio,
            is_outside ? 1.0F : 0.0F};
  }

  ML_HOST_DEVICE Term value_term(float value, float old_value, float target) const {
    const float moved = value - old_value;
    const float miss = value - target;
    const float near_miss = miss - (moved - within(moved, value_clip));
    const bool is_held = std::fabs(near_miss) > std::fabs(miss);
    return {is_held ? near_miss * near_miss : miss * miss, is_held ? 0 : 2 * miss};
  }

  // The gradient of a row's loss by one logit, from the policy term's slope.
  //
  // With p a branch's probabilities and H its entropy, the log-probability of the action taken has
  // the gradient onehot - p by the logits, and H has -p (log p + H).
  ML_HOST_DEVICE float logit_slope(float slope, bool is_taken, float log_p, float entropy) const {
    return (is_taken ? slope : 0) +
           (fast_exp(log_p) * ((entropy_weight * (log_p + entropy)) - slope));
  }

  ML_HOST_DEVICE static float within(float x, float bound) {
    return std::fabs(x) > bound ? std::copysign(bound, x) : x;
  }
};

// What is added up over rows. The divergence is r - 1 - log r, whose mean estimates the KL.
enum Statistic : std::uint8_t {
  kPolicyLoss,
  kValueLoss,
  kEntropy,
  kDivergence,
  kClipped,
  kStatistics
};

}  // namespace ml::ppo
