#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/random.hpp>

// Hourly bars that are made of single trades, so that a test can spoil them as data vendors do.
namespace ml::test {

inline constexpr int kTradesInBar = 16;
inline constexpr double kBarDeviation = 0.004;

struct TradeRecipe {
  int bars = 4000;
  std::uint64_t seed = 0;
  double first_price = 100;
  double deviation = kBarDeviation;
  std::vector<double> drive;  // [bars]: the next bar's expected return, in deviations
  double echo = 0;            // the share of a bar's return that the next is expected to repeat
};

// [bars, kTradesInBar]. Without a drive or an echo they are a martingale.
inline std::vector<double> true_trades(const TradeRecipe& recipe = {}) {
  const Random random(recipe.seed, Stream::kUser);
  const double step = recipe.deviation / std::sqrt(kTradesInBar);
  std::vector<double> trades;
  double price = recipe.first_price;
  double drift = 0;
  for (int bar = 0; bar < recipe.bars; ++bar) {
    const double before = price;
    for (int trade = 0; trade < kTradesInBar; ++trade) {
      trades.push_back(price *= 1 + (drift / kTradesInBar) + (step * random.normal(bar, trade)));
    }
    drift = (recipe.echo * ((price / before) - 1)) +
            (recipe.drive.empty() ? 0 : recipe.deviation * recipe.drive[bar]);
  }
  return trades;
}

// Has this deviation, and forgets over about `memory` bars.
inline std::vector<double> slow_drive(int bars, double deviation, double memory,
                                      std::uint64_t seed = 0) {
  const Random random = Random(seed, Stream::kUser).fork(1);
  const double kept = 1 - (1 / memory);
  std::vector<double> drive(bars);
  for (int bar = 1; bar < bars; ++bar) {
    drive[bar] = (kept * drive[bar - 1]) +
                 (deviation * std::sqrt(1 - (kept * kept)) * random.normal(bar, 0));
  }
  return drive;
}

// Each at the bid or the ask of this spread, by chance.
inline std::vector<double> bounced(std::vector<double> trades, double spread,
                                   std::uint64_t seed = 0) {
  const Random random = Random(seed, Stream::kUser).fork(2);
  for (std::size_t i = 0; i < trades.size(); ++i)
    trades[i] *= 1 + (spread * (random.below(2, i, 0) - 0.5));
  return trades;
}

inline Bars bars_of(const std::vector<double>& trades) {
  Bars bars;
  for (auto first = trades.begin(); first != trades.end(); first += kTradesInBar) {
    const auto [low, high] = std::minmax_element(first, first + kTradesInBar);
    bars.push_back({std::ssize(bars) * 3600 * kNanosPerSecond, *first, *high, *low,
                    first[kTradesInBar - 1], 1e9});
  }
  return bars;
}

inline Bars closes_of(Bars bars) {
  for (Bar& bar : bars) bar.open = bar.high = bar.low = bar.close;
  return bars;
}

}  // namespace ml::test
