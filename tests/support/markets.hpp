#pragma once

#include <cstdint>
#include <utility>

#include <ml/base/market/backtest.hpp>
#include <ml/base/market/synthetic.hpp>
#include <ml/base/random.hpp>

#include "support/results.hpp"

namespace ml::test {

inline constexpr CostOptions kNoCosts{0, 0, 0, 0};

// Synthetic bars on which about a million is traded in each, so that impact and the cap matter.
inline Bars thin_bars(std::int64_t count, std::uint64_t seed = 1) {
  Bars bars = must(synthetic_bars({.bars = count, .seed = seed}));
  for (Bar& bar : bars) bar.volume /= 1e6;
  return bars;
}

// Fitted on all of its bars.
inline Market market_of(Bars bars, const MarketOptions& options = {}) {
  const Span all{0, std::ssize(bars)};
  return must(Market::create(std::move(bars), options, all));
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
