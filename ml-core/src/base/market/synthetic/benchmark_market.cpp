#include <ml/base/market/synthetic/detail/benchmark_market.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include <ml/base/market/data/market_options.hpp>
#include <ml/base/random.hpp>

namespace ml {
namespace {

constexpr std::int64_t kBars = 1 << 18;

// With this depth, to trade the whole account moves the price by 0.1 basis points.
constexpr double kAccountsTradedPerBar = 3200;

}  // namespace

Result<Market> benchmark_market() {
  const MarketOptions options{
      .instrument = {.tick = 0},
      .costs = {.spread_bps = 0.4, .taker_fee_bps = 0.2, .maker_fee_bps = 0.05, .impact = 0.5},
      .reward = {.scale = 100}};
  const Random random(0, Stream::kSyntheticMarket);
  FeatureTable features{.values = std::vector<float>(kBars * kMarketFeatures),
                        .regimes = std::vector<Regime>(kBars)};
  Bars bars(kBars);
  double price = 100;
  for (std::int64_t index = 0; index < kBars; ++index) {
    int lane = 0;
    const auto normal = [&] { return random.normal(index, lane++); };
    std::generate_n(&features.values[index * kMarketFeatures], kMarketFeatures, normal);

    // Logs of prices over the close before.
    const double predictor = index > 0 ? features.row(index - 1)[0] : 0;
    const double close = 1e-3 * (normal() + (0.5 * predictor));
    const double open = 1e-5 * normal();
    const double high = std::max(open, close) + (5e-4 * std::abs(normal()));
    const double low = std::min(open, close) - (5e-4 * std::abs(normal()));
    bars[index] = {.time_ns = index * 60 * kNanosPerSecond,
                   .open = price * std::exp(open),
                   .high = price * std::exp(high),
                   .low = price * std::exp(low),
                   .close = price * std::exp(close),
                   .volume = kAccountsTradedPerBar * options.account.equity / price};
    price = bars[index].close;
  }
  return Market::create(std::move(bars), features, options, Span{0, kBars});
}

}  // namespace ml
