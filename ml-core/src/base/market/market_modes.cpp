#include <ml/base/market/market_modes.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/market/features/features.hpp>

namespace ml {
namespace {

Result<std::optional<SeriesModes>> modes_if_enough(std::span<const double> series,
                                                   std::uint64_t seed) {
  if (std::ssize(series) < kMinValuesForModes) return std::nullopt;
  return find_modes(series, seed);
}

Bar scaled(Bar bar, double factor) {
  for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close}) *price *= factor;
  return bar;
}

}  // namespace

Result<MarketModes> find_market_modes(std::span<const Bar> bars, std::uint64_t seed) {
  std::vector<double> closes(bars.size());
  std::ranges::transform(bars, closes.begin(), &Bar::close);
  const std::vector<double> blur = tick_blur(closes, seed);
  const std::vector<double> even = tick_blur(closes, seed, Blur::kEven);

  std::vector<double> returns;
  std::vector<double> volatility;
  std::vector<double> adx;
  std::vector<double> cusum;
  FeatureStream stream;
  for (std::int64_t i = 0; i < std::ssize(bars); ++i) {
    const Features features = stream.update(scaled(bars[i], std::exp(even[i])));
    if (i > 0) returns.push_back(std::log(closes[i] / closes[i - 1]) + blur[i] - blur[i - 1]);
    if (i < kWarmupBars) continue;
    volatility.push_back(features[kLogVolatilityFeature]);
    adx.push_back(features[kAdxFeature]);
    const double sum = features[kCusumFeature];
    if (sum > 0 && sum < 2 * Cusum::kThreshold) cusum.push_back(sum);
  }

  MarketModes found{.blurred = std::ranges::any_of(blur, [](double noise) { return noise != 0; })};
  ML_ASSIGN_OR_RETURN(found.returns, modes_if_enough(returns, seed));
  ML_ASSIGN_OR_RETURN(found.volatility, modes_if_enough(volatility, seed));
  ML_ASSIGN_OR_RETURN(found.adx, modes_if_enough(adx, seed));
  ML_ASSIGN_OR_RETURN(found.cusum, modes_if_enough(cusum, seed));
  return found;
}

}  // namespace ml
