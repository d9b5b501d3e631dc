#pragma once

#include <ml/core/device/workgroup.hpp>

#include "ppo/learner/objective.hpp"

namespace ml::ppo {

// Adds a minibatch's statistics to the totals, and pauses the optimizer for the rest of the
// iteration once the policy has moved too far. The host never learns of it. One item.
struct KlStop {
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

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int /*item*/, float* /*scratch*/) const {
    const bool was_paused = !opens_iteration && *paused != 0;
    for (const int statistic : workgroup.each_subgroup(kStatistics)) {
      const double total = totals[statistic];
      const double counted = totals[kStatistics];
      const float mean = workgroup.sum(sum_of(workgroup, statistic)) / static_cast<float>(rows);
      workgroup.sync();  // every subgroup has read `paused`
      if (was_paused || !workgroup.leads_subgroup()) continue;
      totals[statistic] = total + mean;
      if (statistic != kDivergence) continue;
      totals[kStatistics] = counted + 1;
      *paused = mean > max_kl ? 1 : 0;
    }
  }

  // This lane's part, with several reads under way at once.
  template <class Workgroup>
  ML_HOST_DEVICE float sum_of(Workgroup workgroup, int statistic) const {
    constexpr int kAtOnce = 16;
    float sum = 0;
    for (const int first : workgroup.each_lane(ceil_div(blocks, kAtOnce))) {
      ML_UNROLL(kAtOnce)
      for (int block = first * kAtOnce; block < (first + 1) * kAtOnce; ++block) {
        sum += block < blocks ? statistics[(block * kStatistics) + statistic] : 0;
      }
    }
    return sum;
  }
};

}  // namespace ml::ppo
