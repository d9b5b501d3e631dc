#pragma once

#include <algorithm>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/base/market/book.hpp>
#include <ml/base/market/market_bar.hpp>
#include <ml/base/market/orders.hpp>
#include <ml/base/market/rules.hpp>

// What takes a position away from its agent.
namespace ml {

enum class Liquidation : std::uint8_t {
  kNone,
  kSessionClose,
  kMissedClose,  // the data has no bar at the session's close, so it came a bar late
  kDailyLoss,
  kDrawdown,
  kRuin,
};

ML_HOST_DEVICE constexpr bool is_breach(Liquidation cause) {
  return cause == Liquidation::kDailyLoss || cause == Liquidation::kDrawdown;
}

// The lowest equity during `next`. `book` has the position after `fill`, but still the equity of
// the last close, which the bar changed by `change`. A bar does not say whether its worst price
// came before or after a resting order filled, so both positions are held to it.
template <class Real>
ML_HOST_DEVICE Real worst_equity(const Book<Real>& book, const Fill<Real>& fill, Real change,
                                 Real unit_value, const MarketBar<Real>& next) {
  const auto worst_move = [&](Real units) { return units > 0 ? next.low : next.high; };
  const Real held = book.position - fill.units;
  const Real before = held * unit_value * (fill.rested ? worst_move(held) : next.open);
  const Real after =
      change + (book.position * unit_value * (worst_move(book.position) - next.close));
  return book.equity + std::min(before, after);
}

// The loss limit that an equity of `worst` breaches, if any.
template <class Real>
ML_HOST_DEVICE Liquidation breach_at(Real worst, const Rules<Real>& rules, const Book<Real>& book) {
  if (book.peak_equity - worst >= rules.max_drawdown * book.peak_equity)
    return Liquidation::kDrawdown;
  const bool bad_day = book.day_equity - worst >= rules.max_daily_loss * book.day_equity;
  return bad_day && !book.halted() ? Liquidation::kDailyLoss : Liquidation::kNone;
}

// A drawdown is measured anew from what the breach left. Else it would be breached again at once.
template <class Real>
ML_HOST_DEVICE void halt(Liquidation breach, const Rules<Real>& rules, Book<Real>& book) {
  book.halt_days = breach == Liquidation::kDrawdown ? rules.rearm_days : 1;
  if (breach == Liquidation::kDrawdown) book.peak_equity = book.equity;
}

}  // namespace ml
