#include <cmath>
#include <numeric>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/base/market/backtest/baselines.hpp>
#include <ml/base/market/backtest/strategies.hpp>
#include <ml/base/market/signal/linear.hpp>
#include <ml/base/statistics/returns.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

constexpr Span kFitted{64, 10'000};

Bars reverting(double signal, std::uint64_t seed = 0) {
  return must(synthetic_bars({.bars = 16'000,
                              .signal = signal,
                              .signal_kind = SignalKind::kReversal,
                              .interval_s = 300,
                              .seed = seed}));
}

Backtest later(const Market& market, const LinearModel& model) {
  return must(backtest(market, {kFitted.end, market.size()}, model.policy()));
}

TEST_CASE("the regression finds the planted feature, and trades less where costs are higher") {
  const Bars bars = reverting(0.02);
  const Market cheap = market_of(bars, {.costs = {1, 0, 0, 0}}, kFitted);
  const Market dear = market_of(bars, {.costs = {6, 2, 0, 0}}, kFitted);
  const LinearModel quick = fit_linear(cheap, kFitted);
  const LinearModel slow = fit_linear(dear, kFitted);
  const std::span weights = std::span(quick.layer.weight).first(kMarketFeatures);
  CHECK(feature_names()[std::ranges::min_element(weights) - weights.begin()] == "return_over_10");
  CHECK(slow.rule.band > quick.rule.band);
  CHECK(later(dear, slow).performance.trades < later(cheap, quick).performance.trades);
  CHECK(later(dear, slow).performance.net_log_return > 0);
  const Performance oracle =
      must(backtest(
               cheap, {kFitted.end, cheap.size()},
               synthetic_oracle(strong({.signal = 0.02, .signal_kind = SignalKind::kReversal}))))
          .performance;
  CHECK(later(cheap, quick).performance.sharpe > 0.8 * oracle.sharpe.value_or(INFINITY));
}

TEST_CASE("the regression stays flat without a signal, and where none pays for its costs") {
  int traded = 0;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Bars bars =
        must(synthetic_bars(strong({.bars = 3000, .signal = 0, .drift_bps = 1, .seed = seed})));
    traded += fit_linear(market_of(bars, {.costs = kNoCosts}), {64, 3000}).pays ? 1 : 0;
  }
  CHECK(traded <= 1);
  const Market ruinous = market_of(reverting(0.02), {.costs = {2, 100, 0, 0}}, kFitted);
  const LinearModel model = fit_linear(ruinous, kFitted);
  CHECK(model.strength > 0);
  CHECK_FALSE(model.pays);
  CHECK(later(ruinous, model).orders.empty());
  CHECK_FALSE(fit_linear(ruinous, kFitted, {.band = 0.1}).pays);
}

TEST_CASE("the regression sizes down at the hours at which the market is wild") {
  Bars bars =
      must(synthetic_bars({.bars = 16'000, .signal = 0.02, .signal_kind = SignalKind::kTimeOfDay}));
  const Bars calm = bars;
  const auto is_wild = [](const Bar& bar) {
    return (bar.time_ns / (kNanosPerDay / 24) + 6) % 24 < 12;
  };
  for (std::size_t at = 1; at < bars.size(); ++at) {
    const auto moved = [&](double price) {
      return bars[at - 1].close * std::pow(price / calm[at - 1].close, is_wild(calm[at]) ? 2 : 1);
    };
    const auto& [time_ns, open, high, low, close, volume] = calm[at];
    bars[at] = {time_ns, moved(open), moved(high), moved(low), moved(close), volume};
  }
  const Market market = market_of(bars, {}, kFitted);
  const PolicyLayer layer = fit_linear(market, kFitted).layer;
  double wild_less_calm = 0;
  for (std::int64_t bar = 10'000; bar < 14'800; ++bar) {
    const std::vector<float> row = market.copy_observations({bar, bar + 1});
    const double log_scale =
        std::inner_product(row.begin(), row.end(), layer.weight.begin() + layer.inputs, 0.0);
    wild_less_calm += (is_wild(bars[bar + 1]) ? log_scale : -log_scale) / 2400;
  }
  // The variance is four times as high, and a cosine follows 81% of a square wave.
  CHECK(wild_less_calm == Approx(-0.81 * std::log(4)).margin(0.2));
}

TEST_CASE("the regression counts the cost of closing at the end of each session") {
  const Bars bars = must(synthetic_bars({.bars = 16'000,
                                         .signal = 0.02,
                                         .signal_kind = SignalKind::kReversal,
                                         .volatility_bps = 40,
                                         .interval_s = 3600}));
  MarketOptions options{.costs = {2, 8, 8, 0}, .session = {.open = "09:00", .close = "11:00"}};
  const auto is_flat = [&] { return !fit_linear(market_of(bars, options, kFitted), kFitted).pays; };
  options.session.flat_at_close = true;
  CHECK(is_flat());
  options.costs = kNoCosts;
  CHECK_FALSE(is_flat());
  options = {.costs = {2, 8, 8, 0}};
  CHECK_FALSE(is_flat());
}

TEST_CASE("the regression reads no bar after its span, and no return that cannot be traded") {
  Bars bars = reverting(0.02);
  const LinearModel before = fit_linear(market_of(bars, {}, kFitted), kFitted);
  const Bars other = reverting(0.02, 1);
  std::copy(other.begin() + kFitted.end, other.end(), bars.begin() + kFitted.end);
  CHECK(to_checkpoint(fit_linear(market_of(bars, {}, kFitted), kFitted).policy()) ==
        to_checkpoint(before.policy()));

  // Each close is off by an error that the next open undoes.
  Bars bouncing = must(synthetic_bars(strong({.bars = 10'000, .signal = 0})));
  for (std::size_t at = 0; at < bouncing.size(); ++at) {
    Bar& bar = bouncing[at];
    bar.close *= 1 + (0.001 * Random(1, Stream::kUser).normal(at, 0));
    bar.high = std::max(bar.high, bar.close);
    bar.low = std::min(bar.low, bar.close);
  }
  CHECK(fit_linear(market_of(bouncing, {.costs = kNoCosts}), kFitted).strength == 0);
}

TEST_CASE("an exposure is followed to the edge of its band, and no further") {
  const Market market = market_of(reverting(0), {.costs = kNoCosts, .orders = {.dead_band = 0}});
  LinearModel model{.layer = {.inputs = 48, .weight = std::vector<float>(96), .bias = {0.1F, 0}},
                    .rule = {.band = 0.2F},
                    .pays = true};
  model.layer.weight[8] = 0.25F;
  const Policy policy = must(policy_in(to_checkpoint(model.policy())));
  const Backtest result = must(backtest(market, {100, 1100}, policy));
  std::size_t moves = 0;
  for (int at = 0; at < 1000; ++at) {
    const BacktestRow& row = result.rows[at];
    const double wanted = 0.1 + (0.25 * market.copy_observations({100 + at, 101 + at})[8]);
    const double held = row.position * row.close / row.equity;
    const double edge =
        std::abs(wanted - held) <= 0.2 ? held : wanted - std::copysign(0.2, wanted - held);
    REQUIRE(row.exposure == Approx(std::clamp(edge, -1.0, 1.0)).margin(1e-6));
    moves += edge != held && at < 999 ? 1 : 0;
  }
  CHECK(result.orders.size() == moves);
  LinearModel wider = model;
  wider.rule.band = 0.3F;
  CHECK(weights_sha256(to_checkpoint(wider.policy())) != weights_sha256(to_checkpoint(policy)));
  wider.rule.band = -1;
  CHECK_FALSE(check_policy(wider.policy()).ok());
}

TEST_CASE("a target volatility is met, within the leverage limit") {
  const Bars bars =
      must(synthetic_bars({.bars = 20'000, .signal = 0, .volatility_bps = 40, .interval_s = 3600}));
  const auto held = [&](double target) {
    return trade_all(market_of(bars, {.account = {.leverage = 2}, .sizing = {target}}),
                     buy_and_hold())
        .rows;
  };
  const double target = GENERATE(0.05, 0.2);
  const double deviation = summarize_returns(returns_of(held(target)), 1).deviation;
  CHECK(deviation * std::sqrt(8766) == Approx(target).epsilon(0.08));
  const Market small =
      market_of(bars, {.instrument = {.lot = 1e4 / bars[100].close}, .sizing = {0.01}});
  CHECK_THAT(market_warnings(small, {100, 200}).at(0), Catch::Contains("one lot is worth"));
  for (const BacktestRow& row : held(50)) REQUIRE(row.full_position == 2);
}

TEST_CASE("the pooled regression hedges a common factor, and only where there is one") {
  const auto fitted = [](double correlation) {
    const Span train{kWarmupBars, 1500};
    const Panel panel =
        must(Panel::create(must(synthetic_panel({.bars = 3000,
                                                 .signal = 0.01,
                                                 .signal_kind = SignalKind::kReversal,
                                                 .instruments = 20,
                                                 .correlation = correlation})),
                           {}, train));
    const LinearModel model = fit_linear(panel, train);
    const auto sharpe = [&](const auto& strategy) {
      return must(backtest(panel, {1500, 3000}, strategy)).performance.sharpe.value_or(0);
    };
    return std::pair(
        model.hedge,
        sharpe(model.policy()) /
            sharpe(synthetic_oracle({.signal = 0.01, .signal_kind = SignalKind::kReversal})));
  };
  const auto [hedge, share] = fitted(0.4);
  CHECK(hedge >= 0.5);
  CHECK(share > 1.05);  // the oracle does not hedge
  CHECK(fitted(0).first <= 0.5);
}

}  // namespace
}  // namespace ml::test
