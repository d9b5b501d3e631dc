#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <absl/time/time.h>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>
#include <ml/base/random.hpp>

#include "support/results.hpp"

namespace ml::test {

inline const CostOptions kNoCosts{0, 0, 0, 0};  // NOLINT(readability-identifier-naming)

// kStrongSignalMarket, but for what `changes` has away from the defaults.
inline SyntheticOptions strong(SyntheticOptions changes = {}) {
  const auto settle = [&](auto field) {
    if (changes.*field == SyntheticOptions().*field) changes.*field = kStrongSignalMarket.*field;
  };
  settle(&SyntheticOptions::signal);
  settle(&SyntheticOptions::volatility_bps);
  settle(&SyntheticOptions::interval_s);
  return changes;
}

// Of "2024-03-08T19:30", in UTC.
inline std::int64_t time_of(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime("%Y-%m-%dT%H:%M", text, &time, nullptr)) throw std::runtime_error(text);
  return absl::ToUnixNanos(time);
}

// Every kind of fee, carry, limit and break, each of which acts within a day of thin_bars().
inline MarketOptions real_account() {
  return {
      .volume_unit = VolumeUnit::kBase,
      .account = {.max_drawdown = 0.03, .max_daily_loss = 0.01, .rearm_days = 2},
      .instrument = {.multiplier = 5, .lot = 1, .tick = 0.01},
      .costs = {.fee_per_unit = 0.02, .min_fee = 8, .spread_column = "spread"},
      .carry = {.long_rate = -2, .short_rate = 1, .cash_rate = 0.5, .funding_column = "funding"},
      .session = {.zone = "Asia/Tokyo", .open = "08:00", .close = "06:30", .flat_at_close = true}};
}

// The columns that real_account() names.
inline BarColumns quotes_of(const Bars& bars) {
  BarColumns columns = {{.name = "spread"}, {.name = "funding"}};
  for (const Bar& bar : bars) {
    columns[0].values.push_back((bar.high - bar.low) / 10);
    columns[1].values.push_back(bar.time_ns % (kNanosPerDay / 24) == 0 ? 1e-4 : 0);
  }
  return columns;
}

// `fit` is a Span to fit on, or a MarketFit.
Market market_of(const Bars& bars, const MarketOptions& options, const auto& fit) {
  return must(Market::create(bars, must(compute_features(bars, options.session)), options, fit,
                             quotes_of(bars)));
}

// Synthetic bars on which about a million is traded in each, so that impact and the cap matter.
inline Bars thin_bars(std::int64_t count, std::uint64_t seed = 1) {
  Bars bars = must(synthetic_bars(strong({.bars = count, .seed = seed})));
  for (Bar& bar : bars) bar.volume /= 1e6;
  return bars;
}

// Fitted on all of its bars.
inline Market market_of(const Bars& bars, const MarketOptions& options = {}) {
  return market_of(bars, options, Span{0, std::ssize(bars)});
}

inline Backtest trade_all(const Market& market, const Strategy& strategy) {
  return must(backtest(market, {0, market.size()}, strategy));
}

// Any of the 45 actions, legal or not.
inline Strategy any_action(std::uint64_t seed) {
  return [random = Random(seed, Stream::kUser)](const Situation& situation) {
    return FactoredAction::from_index(static_cast<int>(random.below(kActions, situation.index, 0)));
  };
}

}  // namespace ml::test
