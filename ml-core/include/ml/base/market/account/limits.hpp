#pragma once

#include <algorithm>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/account.hpp>
#include <ml/base/market/data/market_bar.hpp>
#include <ml/base/market/execution/fills.hpp>
#include <ml/base/market/execution/rules.hpp>

// What takes a position away from its agent.
namespace ml {

enum class Liquidation : std::uint8_t {
  kNone,
  kSessionClose,
  kMissedClose,  // the data has no bar at the session's close, so it came a bar late
  kDailyLoss,
  kDrawdown,
  kRuin,
  kEnded,  // the instrument has no more bars
};

ML_HOST_DEVICE constexpr bool is_breach(Liquidation cause) {
  return cause == Liquidation::kDailyLoss || cause == Liquidation::kDrawdown;
}

// The lowest profit of a position during `next`, at whose close it is `change`. `units` are held
// after `fill`. A bar does not say whether its worst price came before or after a resting order
// filled, so both positions are held to it.
template <class Real>
ML_HOST_DEVICE Real worst_profit(Real units, const Fill<Real>& fill, Real change, Real unit_value,
                                 const MarketBar<Real>& next) {
  const auto worst_move = [&](Real size) { return size > 0 ? next.low : next.high; };
  const Real held = units - fill.units;
  const Real before = held * unit_value * (fill.rested ? worst_move(held) : next.open);
  const Real after = change + (units * unit_value * (worst_move(units) - next.close));
  return std::min(before, after);
}

// The loss limit that an equity of `worst` breaches, if any.
template <class Real>
ML_HOST_DEVICE Liquidation breach_at(Real worst, const Rules<Real>& rules,
                                     const AccountState<Real>& account) {
  if (account.peak_equity - worst >= rules.max_drawdown * account.peak_equity)
    return Liquidation::kDrawdown;
  const bool bad_day = account.day_equity - worst >= rules.max_daily_loss * account.day_equity;
  return bad_day && !account.halted() ? Liquidation::kDailyLoss : Liquidation::kNone;
}

// A drawdown is measured anew from what the breach left. Else it would be breached again at once.
template <class Real>
ML_HOST_DEVICE void halt(Liquidation breach, const Rules<Real>& rules,
                         AccountState<Real>& account) {
  account.halt_days = breach == Liquidation::kDrawdown ? rules.rearm_days : 1;
  if (breach == Liquidation::kDrawdown) account.peak_equity = account.equity;
}

}  // namespace ml
