#pragma once

#include <cstdint>

#include <ml/core/device/workgroup.hpp>
#include <ml/core/nn/detail/masked_logits.hpp>
#include <ml/core/tensor/detail/operand.hpp>

#include "ppo/learner/objective.hpp"

namespace ml::ppo {

// The Objective and its gradient by the network's outputs. An item is a block of rows.
struct Loss {
  static constexpr int kThreads = 256;
  static constexpr int kLanes = 32;
  static constexpr int kRows = 64;
  int scratch_floats() const { return kRows * (branches + 1 + kStatistics); }

  Objective objective;
  int rows;
  int width;
  int branches;
  int actions;
  const int* branch_starts;
  float row_share;  // of the loss
  const float* loss_scale;
  const float* outputs;  // [rows, width]

  // As in Experience.
  const std::uint8_t* mask;
  const int* action;
  const float* log_probability;
  const float* value;
  const float* advantage;
  const float* target;

  Operand gradient;   // [rows, width]
  float* statistics;  // [blocks, kStatistics]

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int block, float* figures) const {
    const std::int64_t first = std::int64_t{block} * kRows;
    const int size = rows - first < kRows ? static_cast<int>(rows - first) : kRows;
    float* slopes = figures + (kStatistics * kRows);  // [kRows] by the log-probability
    float* parts = slopes + kRows;                    // [kRows, branches]
    const float factor = *loss_scale * row_share;

    ML_UNROLL(1)
    for (const int job : workgroup.each(size * branches)) {
      const int taken = action[(first * branches) + job];
      parts[job] = policy_of(first, job).log_probability(taken);
    }
    workgroup.sync();
    for (const int i : workgroup.each(size)) {
      slopes[i] = policy_loss(first + i, sum_of_branches(parts, i), figures + i);
      gradient.store(((first + i) * width) + actions,
                     factor * objective.value_weight * value_loss(first + i, figures + i));
    }
    workgroup.sync();
    ML_UNROLL(1)
    for (const int job : workgroup.each(size * branches)) {
      parts[job] = write_gradient(first, job, slopes[job / branches], factor);
    }
    workgroup.sync();
    for (const int statistic : workgroup.each_subgroup(kStatistics)) {
      float sum = 0;
      for (const int i : workgroup.each_lane(size)) {
        sum += statistic == kEntropy ? sum_of_branches(parts, i) : figures[(statistic * kRows) + i];
      }
      sum = workgroup.sum(sum);
      if (workgroup.leads_subgroup()) statistics[(block * kStatistics) + statistic] = sum;
    }
  }

  // A job is one branch of one row, counted from the row `first`.
  ML_HOST_DEVICE MaskedLogits policy_of(std::int64_t first, int job) const {
    const std::int64_t row = first + (job / branches);
    return {outputs + (row * width), mask + (row * actions), branch_starts, job % branches};
  }

  ML_HOST_DEVICE float sum_of_branches(const float* parts, int row) const {
    float sum = 0;
    ML_UNROLL(1)
    for (int branch = 0; branch < branches; ++branch) sum += parts[(row * branches) + branch];
    return sum;
  }

  // These two write a row's figures, kRows apart, and return the gradient by their input.
  ML_HOST_DEVICE float policy_loss(std::int64_t row, float log_p, float* figures) const {
    const auto term = objective.policy_term(log_p, log_probability[row], advantage[row]);
    figures[kPolicyLoss * kRows] = term.loss;
    figures[kDivergence * kRows] = term.divergence;
    figures[kClipped * kRows] = term.clipped;
    return term.slope;
  }

  ML_HOST_DEVICE float value_loss(std::int64_t row, float* figures) const {
    const auto term =
        objective.value_term(outputs[(row * width) + actions], value[row], target[row]);
    figures[kValueLoss * kRows] = term.loss;
    return term.slope;
  }

  // Of a branch's logits. Returns its entropy.
  ML_HOST_DEVICE float write_gradient(std::int64_t first, int job, float slope,
                                      float factor) const {
    const int taken = action[(first * branches) + job];
    const MaskedLogits policy = policy_of(first, job);
    const std::int64_t start = ((first + (job / branches)) * width) + policy.first();
    ML_UNROLL(1)
    for (int i = 0; i < policy.size(); ++i) {
      gradient.store(start + i,
                     factor * objective.logit_slope(slope, i == taken, policy.log_probability(i),
                                                    policy.entropy()));
    }
    return policy.entropy();
  }
};

}  // namespace ml::ppo
