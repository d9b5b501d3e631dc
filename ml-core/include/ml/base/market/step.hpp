#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/actions.hpp>
#include <ml/base/market/book.hpp>
#include <ml/base/market/limits.hpp>
#include <ml/base/market/market_bar.hpp>
#include <ml/base/market/orders.hpp>
#include <ml/base/market/reward.hpp>
#include <ml/base/market/rules.hpp>

namespace ml {

// Shares of the first equity. At the first an account is ruined. Its loss stops at the second, so
// that log equity stays finite.
inline constexpr double kRuinShare = 0.01;
inline constexpr double kMinEquityShare = 0.001;

// Where money went, in the account's currency.
template <class Real>
struct Profit {
  Real gross = 0;  // at the prices that the bars show
  Real fees = 0;
  Real spread = 0;
  Real impact = 0;
  Real carry = 0;        // negative where it was earned
  Real written_off = 0;  // what a ruined account lost beyond its floor

  ML_HOST_DEVICE Real net() const { return gross - fees - spread - impact - carry + written_off; }
};

template <class Real>
struct StepResult {
  Order<Real> order;
  Fill<Real> fill;
  Fill<Real> liquidation;                  // at the close; its price is a move from that close
  Liquidation cause = Liquidation::kNone;  // set even where there was no position to close
  Profit<Real> profit;
  Real lowest_equity = 0;  // during the bar; worked out only under a loss limit
  Real reward = 0;
  bool ruined = false;
};

// Books a fill during `bar` whose price is a move from `base`, and values it at the move `mark`.
template <class Real>
ML_HOST_DEVICE void settle(const Fill<Real>& fill, Real base, Real mark, const MarketBar<Real>& bar,
                           const Rules<Real>& rules, Book<Real>& book, Profit<Real>& profit) {
  if (fill.units == 0) return;
  const Real value = fill.units * base * rules.multiplier;
  const Real quoted = fill.price - std::copysign(fill.spread + fill.impact, fill.units);
  profit.gross += value * (mark - quoted);
  profit.spread += std::abs(value) * fill.spread;
  profit.impact += std::abs(value) * fill.impact;
  profit.fees += fee_for(fill, base, bar.adjustment, rules);
  book.trade(fill.units, base * (1 + fill.price));
}

// What it costs to bring a position worth `value`, and the cash beside it, into `next`.
template <class Real>
ML_HOST_DEVICE Real carry_cost(Real value, Real equity, const Rules<Real>& rules,
                               const MarketBar<Real>& next) {
  const Real yearly = (std::abs(value) * (value > 0 ? rules.long_rate : rules.short_rate)) +
                      ((equity - value) * rules.cash_rate);
  return (value * next.funding) - (yearly * next.years);
}

// The funding that falls due during `next`, from the position after `fill`. A bar does not say when
// a resting order filled, so then the dearer of the two positions pays.
template <class Real>
ML_HOST_DEVICE Real funding_within(Real position, const Fill<Real>& fill, Real unit_value,
                                   const MarketBar<Real>& next) {
  const Real for_each = unit_value * next.funding_within;
  return std::max(position * for_each, (fill.rested ? position - fill.units : position) * for_each);
}

// Why `next` must end without a position, if it must, given the equity at its close and at its
// worst.
template <class Real>
ML_HOST_DEVICE Liquidation must_liquidate(const Rules<Real>& rules, const Book<Real>& book,
                                          Real equity, Real lowest, const MarketBar<Real>& next) {
  if (equity <= Real(kRuinShare) * rules.first_equity) return Liquidation::kRuin;
  if (rules.has_loss_limit() && next.session.is_open) {
    const Liquidation breach = breach_at(lowest, rules, book);
    if (breach != Liquidation::kNone) return breach;
  }
  if (next.session.closing == Closing::kNone) return Liquidation::kNone;
  return next.session.closing == Closing::kDue ? Liquidation::kSessionClose
                                               : Liquidation::kMissedClose;
}

// Takes an account from the close of `now` to the close of `next`. This is the whole market model:
// training on either device and the backtest all call it. `draw` is a queue_draw().
template <class Real>
ML_HOST_DEVICE StepResult<Real> step_order(const Order<Real>& order, const Rules<Real>& rules,
                                           Book<Real>& book, const MarketBar<Real>& now,
                                           const MarketBar<Real>& next, Real draw) {
  StepResult<Real> result;
  Profit<Real>& profit = result.profit;
  const Real unit_value = now.price * rules.multiplier;
  const Real equity = book.equity;
  const Real drawdown = book.drawdown();

  if (next.session.starts_day) book.start_day();
  result.order = order;
  result.fill = fill_order(result.order, rules, now, next, draw);
  profit.gross = book.position * unit_value * next.close;
  profit.carry = carry_cost(book.position * unit_value, equity, rules, next);
  settle(result.fill, now.price, next.close, next, rules, book, profit);
  profit.carry += funding_within(book.position, result.fill, unit_value, next);

  if (rules.has_loss_limit()) {
    result.lowest_equity = worst_equity(book, result.fill, profit.net(), unit_value, next);
  }
  // At the close, not at the limit's own price: a bar does not show that this price could be had.
  result.cause = must_liquidate(rules, book, equity + profit.net(), result.lowest_equity, next);
  result.ruined = result.cause == Liquidation::kRuin;
  // A halted account that is locked in sends a market order at each bar until it gets out.
  if (result.ruined ||
      (result.cause != Liquidation::kNone && !is_locked_against(-book.position, next))) {
    result.liquidation = take(-book.position, Real(0), rules, next);
    settle(result.liquidation, next.price, Real(0), next, rules, book, profit);
  }
  const Real floor = Real(kMinEquityShare) * rules.first_equity;
  const Real change = std::max(profit.net(), floor - equity);
  profit.written_off = change - profit.net();

  book.end_bar(std::max(equity + change, floor), result.order.units, result.fill.units, unit_value);

  // log1p keeps a small return's digits, and the plain ratio those of a ruin.
  const Real log_return =
      result.ruined ? std::log(book.equity / equity) : std::log1p(change / equity);
  const Real deepening = std::max(book.drawdown() - drawdown, Real(0));
  result.reward = shape_reward(rules, book.sharpe, log_return, deepening, std::abs(book.last_fill));
  if (is_breach(result.cause)) halt(result.cause, rules, book);
  return result;
}

// The same with the order that an action stands for.
template <class Real>
ML_HOST_DEVICE StepResult<Real> step_market(FactoredAction action, const Rules<Real>& rules,
                                            Book<Real>& book, const MarketBar<Real>& now,
                                            const MarketBar<Real>& next, Real draw) {
  return step_order(order_for(action, rules, book, now), rules, book, now, next, draw);
}

}  // namespace ml
