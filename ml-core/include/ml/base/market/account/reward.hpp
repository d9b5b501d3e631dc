#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/execution/rules.hpp>

namespace ml {

// What one more return adds to a moving Sharpe ratio (Moody and Saffell, 1998).
template <class Real>
struct DifferentialSharpe {
  Real mean = 0;
  Real mean_square = 0;

  ML_HOST_DEVICE static DifferentialSharpe fresh(const Rules<Real>& rules) {
    return {.mean_square = rules.invested_deviation * rules.invested_deviation};
  }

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

// What a step did to the account.
template <class Real>
struct StepReturn {
  Real log_return = 0;
  Real drawdown_increase = 0;
  Real turnover = 0;  // the value traded, as a share of equity
};

// The power utility of a return, to the second order. At a risk aversion of 1 it is the log return.
template <class Real>
ML_HOST_DEVICE Real utility_of(Real log_return, Real risk_aversion) {
  return log_return - ((risk_aversion - 1) / 2 * log_return * log_return);
}

template <class Real>
ML_HOST_DEVICE Real reward_for(const StepReturn<Real>& step, const Rules<Real>& rules,
                               DifferentialSharpe<Real>& sharpe) {
  const Real penalty =
      (rules.drawdown_penalty * step.drawdown_increase) + (rules.turnover_penalty * step.turnover);
  const Real scaled =
      rules.reward_scale * (utility_of(step.log_return, rules.risk_aversion) - penalty);
  if (rules.reward_kind == RewardKind::kLogReturn) return scaled;
  const Real min_deviation = rules.invested_deviation / 4;
  return sharpe.update(scaled, rules.sharpe_rate, min_deviation * min_deviation);
}

}  // namespace ml
