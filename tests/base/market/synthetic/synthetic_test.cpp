#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include <ml/base/market/backtest/baselines.hpp>
#include <ml/base/market/synthetic/detail/benchmark_market.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>
#include <ml/base/statistics/returns.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml {
namespace {

using test::market_of;
using test::must;

double t_statistic(const std::vector<double>& values) {
  return summarize_returns(values, static_cast<double>(values.size())).sharpe.value_or(0);
}

// The share of the next return's variance that a least-squares fit on the features explains.
double explained_share(const Market& market) {
  std::vector<double> left;
  for (std::int64_t bar = 1; bar < market.size(); ++bar) {
    left.push_back(market.columns()[bar].close / market.columns()[bar - 1].volatility);
  }
  const double total = summarize_returns(left, 1).deviation;
  const std::vector<float> table = market.copy_observations({0, market.size()});
  for (int sweep = 0; sweep < 5 * kMarketFeatures; ++sweep) {  // coordinate descent
    const auto x = [&](std::size_t bar) { return table[(48 * bar) + (sweep % kMarketFeatures)]; };
    double product = 0;
    double square = 0;
    for (std::size_t bar = 0; bar < left.size(); ++bar) {
      product += x(bar) * left[bar];
      square += x(bar) * x(bar);
    }
    for (std::size_t bar = 0; bar < left.size(); ++bar) left[bar] -= x(bar) * product / square;
  }
  return 1 - std::pow(summarize_returns(left, 1).deviation / total, 2);
}

TEST_CASE("the synthetic market is a function of its seed, and shows every regime") {
  const Bars bars = must(synthetic_bars(test::strong({.bars = 5000})));
  CHECK(bars == must(synthetic_bars(test::strong({.bars = 5000}))));
  CHECK(bars != must(synthetic_bars(test::strong({.bars = 5000, .seed = 1}))));
  const std::vector<Regime> regimes = compute_features(bars).regimes;
  for (const Regime regime : {Regime::kRanging, Regime::kTrending, Regime::kVolatile}) {
    CHECK(std::ranges::count(regimes, regime) > 100);
  }
  CHECK(kind_of(synthetic_bars(test::strong({.signal = 2})).status()) == ErrorKind::kConfiguration);
}

TEST_CASE("the features reveal the planted signal, which explains under a tenth of the variance") {
  const double share =
      explained_share(market_of(must(synthetic_bars(test::strong({.bars = 30'000})))));
  CHECK((share > 0.05 && share < 0.1));
  CHECK(explained_share(
            market_of(must(synthetic_bars(test::strong({.bars = 30'000, .signal = 0}))))) < 0.004);
}

TEST_CASE("where the price is a martingale no action has a positive expected profit") {
  // Without costs, any gain could only come from the way in which orders are filled.
  // The limit is within most bars' range, so a liquidation at too kind a price would show.
  const MarketOptions options = GENERATE(MarketOptions{.costs = test::kNoCosts},
                                         MarketOptions{.account = {.max_daily_loss = 3e-4},
                                                       .costs = test::kNoCosts,
                                                       .session = test::real_account().session});
  const Market market =
      market_of(must(synthetic_bars(test::strong({.bars = 60'000, .signal = 0}))), options);
  const Rules<double> rules = market.rules();
  const std::vector<MarketBar<double>>& bars = market.columns();
  const Random queue(0, Stream::kQueue);
  const Exposure held = GENERATE(Exposure::kFlat, Exposure::kHalfLong);
  for (int action = 0; action < kActions; ++action) {
    std::vector<double> profits;
    for (std::size_t i = kWarmupBars; i + 1 < bars.size(); ++i) {
      auto account = AccountState<double>::with_equity(rules.first_equity);
      PositionState<double> position{units_for(share_of(held), rules, account, bars[i])};
      const Target target = Target::of(FactoredAction::from_index(action));
      const Order<double> order{units_to_order(target.exposure, rules, account, position, bars[i]),
                                target.order, target.urgency};
      const BarFills<double> fills{queue_draw(queue, 0, bars[i + 1].time_ns)};
      profits.push_back(
          step_market(order, rules, account, position, bars[i], bars[i + 1], fills).profit.net());
    }
    INFO("action " << action);
    CHECK(t_statistic(profits) < 3);
  }
}

TEST_CASE("the default market is hourly, and its signal explains about 0.2% of a return") {
  const Market market = market_of(must(synthetic_bars()), {.costs = test::kNoCosts});
  CHECK(market.fit().interval_s == 3600);
  // Without costs the square of the best Sharpe ratio of one bar is that share.
  const double sharpe = test::trade_all(market, synthetic_oracle()).performance.sharpe.value_or(0);
  CHECK(sharpe * sharpe / 8766 == Approx(0.002).epsilon(0.3));
}

TEST_CASE("the oracle beats the baselines and its own variants, and never outgrows the market") {
  const SyntheticOptions options =
      GENERATE(SyntheticOptions{}, SyntheticOptions(kStrongSignalMarket));
  const Market market = market_of(must(synthetic_bars(options)));
  const Span span =
      options.signal < 0.01 ? Span{0, market.size()} : must(split_bars(market.size())).test;
  const auto sharpe_of = [&](const Strategy& strategy) {
    return must(backtest(market, span, strategy)).performance.sharpe.value_or(0);
  };
  const Strategy oracle = synthetic_oracle(options);
  const Backtest best = must(backtest(market, span, oracle));
  CHECK(std::ranges::count_if(best.orders, &OrderRecord::capped) == 0);
  CHECK(best.profit.impact < 0.2 * (best.profit.fees + best.profit.spread));

  const double most = sharpe_of(oracle);
  CHECK(most > 2);
  CHECK(sharpe_of(oracle) == most);
  for (const Baseline& baseline : baselines(0)) CHECK(sharpe_of(baseline.strategy) < most / 2);
  CHECK(sharpe_of([&](const Situation& situation) {
          return Target{std::copysign(0.5, oracle.decide(situation).exposure)};
        }) < 0.95 * most);
  // An oracle that is told of a weaker or a stronger signal takes a wider band, or a narrower one.
  for (const double factor : {0.2, 0.5, 2.5}) {
    SyntheticOptions believed = options;
    believed.signal *= factor;
    CHECK(sharpe_of(synthetic_oracle(believed)) < 1.02 * most);
  }
}

constexpr std::array kSignalKinds = {SignalKind::kTrend, SignalKind::kMomentum,
                                     SignalKind::kReversal, SignalKind::kTimeOfDay,
                                     SignalKind::kRegimeFlip};

TEST_CASE("each kind of signal is in the features, and explains under a tenth of the variance") {
  const auto bars_of = [](SignalKind kind) {
    return must(synthetic_bars(test::strong({.bars = 30'000, .signal_kind = kind})));
  };
  for (const SignalKind kind :
       {SignalKind::kMomentum, SignalKind::kReversal, SignalKind::kTimeOfDay}) {
    const double share = explained_share(market_of(bars_of(kind)));
    INFO("kind " << static_cast<int>(kind) << " explains " << share);
    CHECK((share > 0.04 && share < 0.1));
  }

  // The correlation of the next return with the sign of the last ten, in each regime.
  const Market market = market_of(bars_of(SignalKind::kRegimeFlip));
  const std::vector<MarketBar<double>>& bars = market.columns();
  std::array<std::vector<double>, 2> followed;
  for (std::size_t i = kWarmupBars; i + 1 < bars.size(); ++i) {
    const double side = bars[i].price > bars[i - 10].price ? 1 : -1;
    followed.at(bars[i].regime == Regime::kTrending ? 1 : 0).push_back(side * bars[i + 1].close);
  }
  const auto correlation = [](const std::vector<double>& gains) {
    return t_statistic(gains) / std::sqrt(static_cast<double>(gains.size()));
  };
  CHECK((correlation(followed[0]) < -0.15 && correlation(followed[0]) > -std::sqrt(0.1)));
  CHECK((correlation(followed[1]) > 0.15 && correlation(followed[1]) < std::sqrt(0.1)));
}

TEST_CASE("each oracle earns at any price, volatility and bar length, and only on its own market") {
  SyntheticOptions options = GENERATE(
      SyntheticOptions(kStrongSignalMarket),
      SyntheticOptions{
          .first_price = 0.002, .volatility_bps = 80, .interval_s = 3600, .value_traded = 0},
      SyntheticOptions{.first_price = 60'000, .volatility_bps = 8, .interval_s = 60});
  options.bars = 8000;
  options.signal = kStrongSignalMarket.signal;
  options.signal_kind = GENERATE(from_range(kSignalKinds));
  CAPTURE(options.signal_kind, options.first_price);
  const Market market = market_of(must(synthetic_bars(options)));
  CHECK(market.bars().front().open == Approx(options.first_price).epsilon(0.01));
  CHECK(typical_interval_s(market.bars()) == options.interval_s);
  CHECK(1e4 * market.fit().return_deviation == Approx(1.15 * options.volatility_bps).epsilon(0.2));

  const auto t_of = [](const Market& traded, const SyntheticOptions& believed) {
    const Performance result = test::trade_all(traded, synthetic_oracle(believed)).performance;
    return result.sharpe.value_or(0) *
           std::sqrt(static_cast<double>(result.bars) / periods_per_year(traded.bars()));
  };
  CHECK(t_of(market, options) > 6);

  // An oracle that peeked would also earn where there is only noise.
  SyntheticOptions noise = options;
  noise.signal = 0;
  CHECK(t_of(market_of(must(synthetic_bars(noise))), options) < 3);
}

TEST_CASE("no oracle's decision depends on a later bar") {
  const SyntheticOptions options =
      test::strong({.bars = 900, .signal_kind = GENERATE(from_range(kSignalKinds))});
  const Bars bars = must(synthetic_bars(options));
  Bars changed = must(synthetic_bars(test::strong({.bars = 900, .seed = 7})));
  std::copy_n(bars.begin(), 600, changed.begin());
  const auto rows = [&](const Bars& traded) {
    const Market market = must(Market::create(traded, {}, Span{0, 300}));
    return test::trade_all(market, synthetic_oracle(options)).rows;
  };
  const std::vector<BacktestRow> first = rows(bars);
  CHECK(std::ranges::mismatch(first, rows(changed)).in1 - first.begin() == 600);
}

TEST_CASE("a synthetic market that cannot be made names the key to change") {
  CHECK_THAT(message_of(synthetic_bars(test::strong({.interval_s = 86'400})).status()),
             Catch::Contains("synthetic.bars to at most 87600"));
  const SyntheticOptions daily{
      .bars = 500, .signal_kind = SignalKind::kTimeOfDay, .interval_s = 86'400};
  CHECK_THAT(message_of(synthetic_bars(daily).status()), Catch::Contains("synthetic.interval_s"));
}

TEST_CASE("on the benchmark market the sign of feature 0 earns what its costs leave") {
  const Market market = must(benchmark_market());
  const Strategy follow = [](const Situation& situation) {
    return FactoredAction{situation.observation[0] > 0 ? Exposure::kLong : Exposure::kShort};
  };
  double log_return = 0;
  for (std::int64_t first = 0; first + 513 <= market.size(); first += 512) {
    log_return += must(backtest(market, {first, first + 513}, follow)).performance.net_log_return;
  }
  // 100 * (0.5e-3 * sqrt(2 / pi) - a turnover of 1 * (2e-5 + 2e-5 + 1.4e-5)).
  CHECK(market.rules().reward_scale * log_return / (511 * 512) == Approx(0.0345).margin(0.001));
  CHECK(market.typical_reward() == Approx(0.1118).margin(0.001));
}

}  // namespace
}  // namespace ml
