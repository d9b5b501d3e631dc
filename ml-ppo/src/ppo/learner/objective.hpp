#pragma once

#include <cstdint>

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
