#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/actions.hpp>
#include <ml/base/market/market_bar.hpp>
#include <ml/base/market/reward.hpp>
#include <ml/base/market/rules.hpp>

namespace ml {

// One account at a bar's close: all that a step carries to the next.
template <class Real>
struct Book {
  Real equity = 0;
  Real peak_equity = 0;
  Real day_equity = 0;   // with which the trading day began
  int halt_days = 0;     // trading days that must begin before it trades again
  Real position = 0;     // in units; negative when short
  Real entry_price = 0;  // the mean price at which the position was opened
  int bars_held = 0;     // since the position last changed sides
  Real last_fill = 0;    // what the last bar's fill was worth, signed, as a share of equity
  Real last_miss = 0;    // the share of the last bar's order that did not fill
  DifferentialSharpe<Real> sharpe;

  ML_HOST_DEVICE static Book fresh(const Rules<Real>& rules) {
    return {.equity = rules.first_equity,
            .peak_equity = rules.first_equity,
            .day_equity = rules.first_equity,
            .sharpe = {.mean_square = rules.invested_deviation * rules.invested_deviation}};
  }

  // From 0 to 1.
  ML_HOST_DEVICE Real drawdown() const { return 1 - (equity / peak_equity); }

  ML_HOST_DEVICE bool halted() const { return halt_days > 0; }

  ML_HOST_DEVICE void start_day() {
    day_equity = equity;
    if (halted()) --halt_days;
  }

  ML_HOST_DEVICE void trade(Real units, Real paid) {
    const Real before = position;
    position += units;
    if (before == 0 || position == 0 || (before > 0) != (position > 0)) {
      entry_price = paid;
      bars_held = 0;
    } else if ((before > 0) == (units > 0)) {
      entry_price += (paid - entry_price) * units / position;
    }
  }

  // `unit_value` is of the close before, at which `ordered` units were asked for.
  ML_HOST_DEVICE void end_bar(Real new_equity, Real ordered, Real filled, Real unit_value) {
    last_fill = filled * unit_value / equity;
    last_miss = ordered == 0 ? 0 : 1 - (filled / ordered);
    equity = new_equity;
    peak_equity = std::max(peak_equity, equity);
    bars_held += position == 0 ? 0 : 1;
  }
};

// The position that an exposure stands for, before it is rounded to lots.
template <class Real>
ML_HOST_DEVICE Real units_for(Exposure exposure, const Rules<Real>& rules, const Book<Real>& book,
                              const MarketBar<Real>& now) {
  return share_of<Real>(exposure) * rules.leverage * book.equity / (now.price * rules.multiplier);
}

template <class Real>
ML_HOST_DEVICE ActionMask legal_actions(const Rules<Real>& rules, const Book<Real>& book,
                                        const MarketBar<Real>& now) {
  if (book.halted()) {
    return {.lowest = Exposure::kFlat, .highest = Exposure::kFlat, .market_only = true};
  }
  const Real full = units_for(Exposure::kLong, rules, book, now);
  const int halves =
      (full / 2 <= rules.max_position ? 1 : 0) + (full <= rules.max_position ? 1 : 0);
  constexpr int kFlat = static_cast<int>(Exposure::kFlat);
  return {.lowest = static_cast<Exposure>(rules.allow_short ? kFlat - halves : kFlat),
          .highest = static_cast<Exposure>(kFlat + halves),
          .market_only = rules.market_orders_only};
}

// How much of the nearer loss limit is used up: all of it while halted.
template <class Real>
ML_HOST_DEVICE Real share_of_limit(const Rules<Real>& rules, const Book<Real>& book) {
  if (book.halted()) return 1;
  const Real daily_loss = 1 - (book.equity / book.day_equity);
  return std::max(book.drawdown() / rules.max_drawdown, daily_loss / rules.max_daily_loss);
}

inline constexpr int kBookFeatures = 6;

// Writes exposure, open profit, drawdown, time held, last fill and last miss. Each saturates at a
// size that a short episode reaches, so a long backtest shows the agent nothing new.
template <class Real>
ML_HOST_DEVICE void write_book_features(const Rules<Real>& rules, const Book<Real>& book,
                                        const MarketBar<Real>& now, float* features) {
  const auto within = [](Real value, Real bound) {
    return static_cast<float>(std::clamp(value, -bound, bound));
  };
  const Real gain = book.position == 0 ? 0 : (now.price / book.entry_price) - 1;
  const Real large_move = 8 * now.volatility;
  // Under a limit, what matters about a loss is how near the limit it is.
  const Real loss = rules.has_loss_limit() ? share_of_limit(rules, book)
                                           : book.drawdown() / (2 * large_move * rules.leverage);
  features[0] = within(book.position / units_for(Exposure::kLong, rules, book, now), 2);
  features[1] = within((book.position < 0 ? -gain : gain) / large_move, 1);
  features[2] = within(loss, 1);
  features[3] = within(static_cast<Real>(book.bars_held) / 32, 1);
  features[4] = within(book.last_fill / (2 * rules.leverage), 1);
  features[5] = static_cast<float>(book.last_miss);
}

}  // namespace ml
