#include "dqn/sizes.hpp"

#include <algorithm>
#include <cmath>

#include "dqn/limits.hpp"

namespace ml::dqn {

Sizes sizes_for(const Options& options, int environments) {
  const int batch = options.batch.value_or(std::clamp(environments / 8, 256, 1024));
  const int batches = std::min(environments / batch, kMaxBatches);
  return {.batch = batch,
          .updates = options.updates.value_or(std::max(batches / options.accumulation, 1)),
          .replay_capacity = options.replay_capacity.value_or(
              std::max<std::int64_t>(std::int64_t{128} * environments, 1 << 18))};
}

// Room for four deviations of a sum of independent rewards, and for the same reward at every step.
float value_range_for(const Options& options, float typical_reward) {
  const float gamma = options.gamma;
  return options.value_range.value_or(
      typical_reward * std::max(4 / std::sqrt(1 - (gamma * gamma)), 1 / (1 - gamma)));
}

}  // namespace ml::dqn
