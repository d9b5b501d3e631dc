#include <algorithm>
#include <cmath>

#include <ml/base/market/features/chosen_features.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

TEST_CASE("a slow return is defined like the built-in ones") {
  const Bars bars = thin_bars(700);
  const FeatureTable table =
      with_slow_returns(compute_features(bars), bars, {.returns_over = {252, 60}});
  for (std::int64_t bar = 1; bar < 700; ++bar) {
    const std::span<const float> row = table.row(bar);
    const std::int64_t back = std::min<std::int64_t>(bar, 252);
    const double volatility = std::exp(row[kLogVolatilityFeature]);
    REQUIRE(row[42] == Approx(std::log(bars[bar].close / bars[bar - back].close) /
                              (volatility * std::sqrt(back)))
                           .margin(1e-5));
    if (bar >= 60) REQUIRE(row[43] == Approx(row[11]).margin(1e-5));
  }
}

TEST_CASE("a market adds the slow returns, and shows 0 for what is excluded") {
  const Bars bars = thin_bars(700);
  const MarketOptions options{.features = {{"return_lag_*", "rsi", "return_over_300"}, {252, 300}}};
  const Market market = market_of(bars, options);
  CHECK(market.observation_size() == 56);
  CHECK(market.extra_features().empty());
  const std::vector<float> row = market.copy_observations({600, 601});
  for (int feature = 0; feature < 44; ++feature) {
    const std::string& name = market.feature_names()[feature];
    CAPTURE(name);
    CHECK((row[observation_index(feature)] == 0) ==
          (feature < 6 || name == "rsi" || feature == 43));
  }
  CHECK(std::ranges::equal(market_of(bars, options, market.fit()).copy_observations({600, 601}),
                           row));
}

TEST_CASE("features that cannot be had are refused by their name") {
  const auto refusal = [](const FeatureOptions& features) {
    return message_of(
        Market::create(thin_bars(700), {.features = features}, Span{64, 500}).status());
  };
  CHECK_THAT(refusal({.exclude = {"rsl"}}),
             Catch::Contains("'rsl'") && Catch::Contains("rsi, macd"));
  CHECK_THAT(refusal({.exclude = {"*", "rsi"}}), Catch::Contains("leaves no feature"));
  CHECK_THAT(refusal({.returns_over = {100, 100}}), Catch::Contains("there already"));
  CHECK_THAT(refusal({.returns_over = {500}}), Catch::Contains("ends after 500 bars"));
  CHECK_THAT(refusal({.returns_over = {20}}), Catch::Contains("features.returns_over"));
}

}  // namespace
}  // namespace ml::test
