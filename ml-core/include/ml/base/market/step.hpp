#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/account.hpp>
#include <ml/base/market/account/limits.hpp>
#include <ml/base/market/account/orders.hpp>
#include <ml/base/market/account/position.hpp>
#include <ml/base/market/account/reward.hpp>
#include <ml/base/market/data/market_bar.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/base/market/execution/fills.hpp>
#include <ml/base/market/execution/rules.hpp>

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

  ML_HOST_DEVICE Profit& operator+=(const Profit& more) {
    gross += more.gross;
    fees += more.fees;
    spread += more.spread;
    impact += more.impact;
    carry += more.carry;
    written_off += more.written_off;
    return *this;
  }
};

template <class Real>
struct StepResult {
  Fill<Real> fill;
  Fill<Real> liquidation;                  // at the close; its price is a move from that close
  Liquidation cause = Liquidation::kNone;  // set even where there was no position to close
  Profit<Real> profit;
  Real lowest_equity = 0;  // during the bar; worked out only under a loss limit
  StepReturn<Real> change;
  bool ruined = false;
};

// Settles a fill during `bar` whose price is a move from `base`, and values it at the move `mark`.
template <class Real>
ML_HOST_DEVICE void settle(const Fill<Real>& fill, Real base, Real mark, const MarketBar<Real>& bar,
                           const Rules<Real>& rules, PositionState<Real>& position,
                           Profit<Real>& profit) {
  if (fill.units == 0) return;
  const Real value = fill.units * base * rules.multiplier;
  const Real quoted = fill.price - std::copysign(fill.spread + fill.impact, fill.units);
  profit.gross += value * (mark - quoted);
  profit.spread += std::abs(value) * fill.spread;
  profit.impact += std::abs(value) * fill.impact;
  profit.fees += fee_for(fill, base, bar.adjustment, rules);
  position.trade(fill.units, base * (1 + fill.price));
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

// Why an account must give up its positions, if it must, given its equity at a close and at its
// worst. A loss limit counts only while a market is open.
template <class Real>
ML_HOST_DEVICE Liquidation account_failure(const Rules<Real>& rules,
                                           const AccountState<Real>& account, Real equity,
                                           Real lowest, bool is_open) {
  if (equity <= Real(kRuinShare) * rules.first_equity) return Liquidation::kRuin;
  return rules.has_loss_limit() && is_open ? breach_at(lowest, rules, account) : Liquidation::kNone;
}

// Why `next` must end without a position, if it must, given the account's failure.
template <class Real>
ML_HOST_DEVICE Liquidation must_liquidate(Liquidation failure, const MarketBar<Real>& next) {
  if (failure == Liquidation::kRuin || (is_breach(failure) && next.session.is_open)) return failure;
  if (next.session.closing == Closing::kNone) return Liquidation::kNone;
  return next.session.closing == Closing::kDue ? Liquidation::kSessionClose
                                               : Liquidation::kMissedClose;
}

// A step has three parts. step_market() joins them for one position, and Portfolio for several.

// The first takes a position and its order through `next`, and returns its lowest profit on the
// way, or 0 without a loss limit.
template <class Real, class FillModel>
ML_HOST_DEVICE Real trade_bar(const Order<Real>& order, const Rules<Real>& rules,
                              PositionState<Real>& position, const MarketBar<Real>& now,
                              const MarketBar<Real>& next, const FillModel& fills, Fill<Real>& fill,
                              Profit<Real>& profit) {
  const Real unit_value = now.price * rules.multiplier;
  fill = fills.fill(order, rules, now, next);
  profit.gross = position.units * unit_value * next.close;
  profit.carry = carry_cost(position.units * unit_value, Real(0), rules, next);
  settle(fill, now.price, next.close, next, rules, position, profit);
  profit.carry += funding_within(position.units, fill, unit_value, next);
  if (!rules.has_loss_limit()) return 0;
  return worst_profit(position.units, fill, profit.net(), unit_value, next);
}

// The second closes the position where `cause` says so. That is at the close, not at a limit's own
// price: a bar does not show that this price could be had. A halted account that is locked in sends
// a market order at each bar until it gets out.
template <class Real, class FillModel>
ML_HOST_DEVICE Fill<Real> liquidate(Liquidation cause, const Rules<Real>& rules,
                                    PositionState<Real>& position, const MarketBar<Real>& next,
                                    const FillModel& fills, Profit<Real>& profit) {
  if (cause == Liquidation::kNone ||
      (cause != Liquidation::kRuin && is_locked_against(-position.units, next))) {
    return {};
  }
  const Fill<Real> fill = fills.liquidate(-position.units, rules, next);
  settle(fill, next.price, Real(0), next, rules, position, profit);
  return fill;
}

// The third books the profit, and halts the account after a breach. It leaves the turnover at 0.
template <class Real>
ML_HOST_DEVICE StepReturn<Real> book_profit(Liquidation failure, const Rules<Real>& rules,
                                            AccountState<Real>& account, Profit<Real>& profit) {
  const Real equity = account.equity;
  const Real drawdown = account.drawdown();
  const Real floor = Real(kMinEquityShare) * rules.first_equity;
  const Real gain = std::max(profit.net(), floor - equity);
  profit.written_off = gain - profit.net();
  account.mark_to_market(std::max(equity + gain, floor));
  // log1p keeps a small return's digits, and the plain ratio those of a ruin.
  const StepReturn<Real> change{
      failure == Liquidation::kRuin ? std::log(account.equity / equity) : std::log1p(gain / equity),
      std::max(account.drawdown() - drawdown, Real(0))};
  if (is_breach(failure)) halt(failure, rules, account);
  return change;
}

// Takes an account and its one position from the close of `now` to the close of `next`. Training on
// either device calls it, and so does the paper account. `fills` is a fill model, such as BarFills.
template <class Real, class FillModel>
ML_HOST_DEVICE StepResult<Real> step_market(const Order<Real>& order, const Rules<Real>& rules,
                                            AccountState<Real>& account,
                                            PositionState<Real>& position,
                                            const MarketBar<Real>& now, const MarketBar<Real>& next,
                                            const FillModel& fills) {
  StepResult<Real> result;
  Profit<Real>& profit = result.profit;
  const Real equity = account.equity;
  if (next.session.starts_day) account.start_day();

  const Real worst = trade_bar(order, rules, position, now, next, fills, result.fill, profit);
  profit.carry -= equity * rules.cash_rate * next.years;
  if (rules.has_loss_limit()) result.lowest_equity = equity + worst;

  const Liquidation failure = account_failure(rules, account, equity + profit.net(),
                                              result.lowest_equity, next.session.is_open);
  result.cause = must_liquidate(failure, next);
  result.ruined = failure == Liquidation::kRuin;
  result.liquidation = liquidate(result.cause, rules, position, next, fills, profit);

  position.end_bar(order.units, result.fill.units, now.price * rules.multiplier, equity);
  result.change = book_profit(failure, rules, account, profit);
  result.change.turnover = std::abs(position.last_fill);
  return result;
}

}  // namespace ml
