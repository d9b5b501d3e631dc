#pragma once

#include <cstdint>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/base/market/data/bars.hpp>
#include <ml/base/status.hpp>

namespace ml {

class OptionSet;

// What the next return is expected to do.
enum class SignalKind : std::uint8_t {
  kTrend,       // follow a trend until it tires
  kMomentum,    // follow the last 10 bars
  kReversal,    // undo them
  kTimeOfDay,   // rise until noon UTC, and fall after it
  kRegimeFlip,  // momentum in the trending regime, and reversal in the others
};

struct SyntheticOptions {
  std::int64_t bars = 200'000;
  double signal = 0.003;  // the most of the next return's variance that past bars explain
  SignalKind signal_kind = SignalKind::kTrend;
  double first_price = 100;
  double volatility_bps = 40;
  int interval_s = 3600;
  // On a strong signal an account grows many times over. Trade is deep enough that even then it
  // pays about what a new account pays, which is all that training shows an agent.
  double value_traded = 1e12;
  double drift_bps = 0;
  std::uint64_t seed = 0;
  int instruments = 1;
  double correlation = 0.3;

  bool operator==(const SyntheticOptions&) const = default;
};

// Five-minute bars with a signal far stronger than any real one, which a learner finds in a few
// thousand of them. It is the market of configurations of version 1.
inline constexpr SyntheticOptions kStrongSignalMarket{
    .signal = 0.1, .volatility_bps = 11, .interval_s = 300};

void declare(OptionSet& set, SyntheticOptions& options);

// Bars with volatility regimes, clustering and a planted signal. Without signal and drift the price
// is a martingale.
Result<Bars> synthetic_bars(const SyntheticOptions& options = {});

// As many such markets as options.instruments, named S001 and so on, whose noise has a common
// factor. Their volatilities lie between half and twice the option's. Each has the signal in its
// own prices.
Result<std::vector<InstrumentBars>> synthetic_panel(const SyntheticOptions& options);

// Knows the signal's formula, and sees only past bars. It holds the expected return over the
// variance, within a band that follows from the costs. `options` are those that made the bars.
// It treats each instrument of a panel by itself, and does not hedge their common factor.
Strategy synthetic_oracle(const SyntheticOptions& options = {});

}  // namespace ml
