#pragma once

#include <ml/core/device/team.hpp>

#include "ppo/learner/objective.hpp"

namespace ml::ppo {

// Adds a minibatch's statistics to the totals, and pauses the optimizer for the rest of the
// iteration once the policy has moved too far. The host never learns of it. One item.
struct Judge {
  static constexpr int kThreads = 32 * kStatistics;
  static constexpr int kLanes = 32;
  static int scratch_floats() { return 0; }

  const float* statistics;  // [blocks, kStatistics]
  int blocks;
  int rows;
  float max_kl;  // may be infinite
  bool opens_iteration;
  int* paused;
  double* totals;  // of each statistic's mean, and last the minibatches counted

  template <class Team>
  ML_HOST_DEVICE void operator()(Team team, int /*item*/, float* /*scratch*/) const {
    const bool was_paused = !opens_iteration && *paused != 0;
    for (const int statistic : team.each_group(kStatistics)) {
      const double total = totals[statistic];
      const double counted = totals[kStatistics];
      const float mean = team.sum(sum_of(team, statistic)) / static_cast<float>(rows);
      team.sync();  // every group has read `paused`
      if (was_paused || !team.leads_group()) continue;
      totals[statistic] = total + mean;
      if (statistic != kDivergence) continue;
      totals[kStatistics] = counted + 1;
      *paused = mean > max_kl ? 1 : 0;
    }
  }

  // This lane's part, with several reads under way at once.
  template <class Team>
  ML_HOST_DEVICE float sum_of(Team team, int statistic) const {
    constexpr int kAtOnce = 16;
    float sum = 0;
    for (const int first : team.each_lane(ceil_div(blocks, kAtOnce))) {
      ML_UNROLL(kAtOnce)
      for (int block = first * kAtOnce; block < (first + 1) * kAtOnce; ++block) {
        sum += block < blocks ? statistics[(block * kStatistics) + statistic] : 0;
      }
    }
    return sum;
  }
};

}  // namespace ml::ppo
