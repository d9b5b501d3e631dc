#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/rules.hpp>

namespace ml {

// What one more return adds to a moving Sharpe ratio (Moody and Saffell, 1998).
template <class Real>
struct DifferentialSharpe {
  Real mean = 0;
  Real mean_square = 0;

  // `min_variance` keeps the result bounded after a long time without a position.
  ML_HOST_DEVICE Real update(Real value, Real rate, Real min_variance) {
    const Real variance = std::max(mean_square - (mean * mean), min_variance);
    const Real square = variance + (mean * mean);
    const Real mean_change = value - mean;
    const Real square_change = (value * value) - square;
    const Real gain =
        ((square * mean_change) - (mean * square_change / 2)) / (variance * std::sqrt(variance));
    mean += rate * mean_change;
    mean_square = square + (rate * square_change);
    return gain;
  }
};

// `deepening` is the rise in drawdown, and `turnover` the value traded as a share of equity.
template <class Real>
ML_HOST_DEVICE Real shape_reward(const Rules<Real>& rules, DifferentialSharpe<Real>& sharpe,
                                 Real log_return, Real deepening, Real turnover) {
  const Real penalty = (rules.drawdown_penalty * deepening) + (rules.turnover_penalty * turnover);
  const Real scaled = rules.reward_scale * (log_return - penalty);
  if (rules.reward_kind == RewardKind::kLogReturn) return scaled;
  const Real min_deviation = rules.invested_deviation / 4;
  return sharpe.update(scaled, rules.sharpe_rate, min_deviation * min_deviation);
}

}  // namespace ml
