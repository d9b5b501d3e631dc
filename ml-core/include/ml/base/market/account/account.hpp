#pragma once

#include <algorithm>

#include <ml/base/host_device.hpp>
#include <ml/base/market/execution/rules.hpp>

namespace ml {

// An account at a bar's close: its equity, and where it stands under its loss limits. Its cash is
// the equity less the value of its positions.
template <class Real>
struct AccountState {
  Real equity = 0;
  Real peak_equity = 0;
  Real day_equity = 0;  // with which the trading day began
  int halt_days = 0;    // trading days that must begin before it trades again

  ML_HOST_DEVICE static AccountState with_equity(Real equity) { return {equity, equity, equity}; }

  // From 0 to 1.
  ML_HOST_DEVICE Real drawdown() const { return 1 - (equity / peak_equity); }
  ML_HOST_DEVICE bool halted() const { return halt_days > 0; }

  // How much of the nearer loss limit is used up: all of it while halted.
  ML_HOST_DEVICE Real share_of_limit(const Rules<Real>& rules) const {
    if (halted()) return 1;
    const Real daily_loss = 1 - (equity / day_equity);
    return std::max(drawdown() / rules.max_drawdown, daily_loss / rules.max_daily_loss);
  }

  ML_HOST_DEVICE void start_day() {
    day_equity = equity;
    if (halted()) --halt_days;
  }

  ML_HOST_DEVICE void mark_to_market(Real new_equity) {
    equity = new_equity;
    peak_equity = std::max(peak_equity, equity);
  }
};

}  // namespace ml
