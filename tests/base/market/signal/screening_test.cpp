#include <algorithm>
#include <array>
#include <cmath>

#include <ml/base/market/account/reward.hpp>
#include <ml/base/market/backtest/strategies.hpp>
#include <ml/base/market/signal/importance.hpp>
#include <ml/base/market/signal/screening.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

constexpr Span kScreened{64, 12'000};

Bars flipping(double signal, std::uint64_t seed = 0) {
  return must(synthetic_bars(
      {.bars = 16'000, .signal = signal, .signal_kind = SignalKind::kRegimeFlip, .seed = seed}));
}

std::vector<std::string> shown_in(const Market& market) {
  std::vector<std::string> names = market.feature_names();
  std::erase_if(names, [&, feature = 0](const std::string&) mutable {
    return market.fit().normalizer.scale[feature++] == 0;
  });
  return names;
}

bool shows_the_same(const Market& a, const Market& b) {
  return std::ranges::equal(a.copy_observations({0, a.size()}), b.copy_observations({0, b.size()}));
}

TEST_CASE("screening keeps both features of a signal that flips, and its fit does so on any bars") {
  Bars bars = flipping(0.02);
  const Market all = market_of(bars, {}, kScreened);
  const Market market = screen_features(all, kScreened);
  CHECK(market.fit().signal.value_or(SignalFit()).is_found());
  CHECK_THAT(shown_in(market), Catch::VectorContains<std::string>("return_over_10") &&
                                   Catch::VectorContains<std::string>("adx"));
  CHECK(shown_in(market).size() <= 6);
  // tanh(2 x) of a standard normal has a root mean square of 0.8.
  CHECK(market.fit().signal.value_or(SignalFit()).strength ==
        Approx(0.8 * std::sqrt(0.02)).epsilon(0.25));

  const Market again = market_of(bars, {}, market.fit());
  CHECK(again.fit() == market.fit());
  CHECK(shows_the_same(again, market));
  CHECK(shows_the_same(again.unscreened(), all));
  CHECK_FALSE(shows_the_same(market, all));

  const Bars other = flipping(0.02, 1);
  std::copy(other.begin() + kScreened.end, other.end(), bars.begin() + kScreened.end);
  CHECK(screen_features(market_of(bars, {}, kScreened), kScreened).fit() == market.fit());
}

TEST_CASE("without a signal every feature is shown, and only a strong one above the noise pays") {
  const Market all = market_of(flipping(0), {}, kScreened);
  const Market market = screen_features(all, kScreened);
  CHECK_FALSE(market.fit().signal.value_or(SignalFit()).is_found());
  CHECK(shows_the_same(market, all));
  CHECK(all.rules().risk_aversion == 1);
  CHECK(market.rules().risk_aversion ==
        Approx(2 * (0.1 + (6 * std::sqrt(48.0 / 11'936))) / all.fit().return_deviation));
}

TEST_CASE("the reward is highest for a full position on a forecast of two deviations") {
  const MarketOptions options =
      GENERATE(MarketOptions{}, MarketOptions{.account = {.leverage = 3}});
  const Market market = market_of(flipping(0), options).with_signal({.strength = 0.05});
  const double deviation = market.fit().return_deviation;
  const auto expected_reward = [&](double exposure) {
    DifferentialSharpe<double> unused;
    double sum = 0;
    for (const double noise : {-1, 1}) {
      const double change = exposure * options.account.leverage * deviation * (0.1 + noise);
      sum += reward_for<double>({std::log1p(change)}, market.rules(), unused);
    }
    return sum;
  };
  CHECK(expected_reward(1) > expected_reward(0.95));
  CHECK(expected_reward(1) > expected_reward(1.05));
}

TEST_CASE("on a screened market an agent sees its exposure, and its drawdown only under a limit") {
  const auto features_seen = [](const Market& market) {
    std::array<bool, kAccountFeatures> seen{};
    trade_all(market, [&, any = any_action(1)](const Situation& situation) {
      for (int at = 0; at < kAccountFeatures; ++at)
        seen.at(at) = seen.at(at) || situation.observation[kMarketFeatures + at] != 0;
      return any.decide(situation);
    });
    return seen;
  };
  const Bars bars = thin_bars(500);
  const auto screened = [&](const MarketOptions& options) {
    return screen_features(market_of(bars, options), {64, 500});
  };
  const MarketOptions limited{.account = {.max_drawdown = 0.5}};
  CHECK(std::ranges::count(features_seen(market_of(bars)), true) == kAccountFeatures);
  CHECK(features_seen(screened({})) == std::array<bool, 6>{true});
  CHECK(features_seen(screened(limited)) == std::array<bool, 6>{true, false, true});
  // A limit that is set after training shows nothing new.
  CHECK(features_seen(market_of(bars, limited, screened({}).fit())) == std::array<bool, 6>{true});
}

TEST_CASE("a feature's importance is the Sharpe ratio that is lost without it") {
  const Market market = market_of(flipping(0.02), {}, kScreened).hiding(std::array{0});
  const Span later{kScreened.end, market.size()};
  const Policy policy = fit_linear(market, kScreened, {.gates = 1}).policy();
  const auto sharpe_on = [&](const Market& shown) {
    return must(backtest(shown, later, policy)).performance.sharpe.value_or(0);
  };
  const auto make = [&](const Panel& shown, Span) {
    return policy_strategy(policy)(shown.market());
  };
  const std::vector<FeatureImportance> all = must(feature_importance(market, later, make));
  REQUIRE(all.size() == kMarketFeatures);
  CHECK_FALSE(all[0].is_shown);
  CHECK(all[kAdxFeature].sharpe_lost > 0.4 * sharpe_on(market));
  CHECK(
      all[kAdxFeature].sharpe_lost ==
      Approx(sharpe_on(market) - sharpe_on(market.hiding(std::array{kAdxFeature}))).epsilon(0.01));
  CHECK(std::ranges::count(all, 0.0, &FeatureImportance::sharpe_lost) > 20);
}

}  // namespace
}  // namespace ml::test
