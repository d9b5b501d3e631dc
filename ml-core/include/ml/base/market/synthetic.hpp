#pragma once

#include <cstdint>

#include <ml/base/market/backtest.hpp>
#include <ml/base/market/bars.hpp>
#include <ml/base/status.hpp>

namespace ml {

class OptionSet;

struct SyntheticOptions {
  std::int64_t bars = 200'000;
  double signal = 0.1;  // the most of the next return's variance that past bars explain
  std::uint64_t seed = 0;
};

void declare(OptionSet& set, SyntheticOptions& options);

// Five-minute bars with volatility regimes, clustering and a planted signal: momentum that tires.
// With a signal of 0 the price is a martingale.
Result<Bars> synthetic_bars(const SyntheticOptions& options = {});

// Knows the signal's formula, sees only past bars, and changes sides only where that is worth its
// cost. `options` are those that made the bars.
Strategy synthetic_oracle(const SyntheticOptions& options = {});

}  // namespace ml
