#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <rapidcheck.h>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/base/market/backtest/baselines.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml {
namespace {

using Catch::Contains;
using test::any_action;
using test::market_of;
using test::must;
using test::thin_bars;
using test::trade_all;

// A linear policy with random weights, so that every feature moves its actions.
Policy random_policy(const std::vector<int>& branches) {
  const Random random(5, Stream::kUser);
  PolicyLayer layer{.inputs = 48};
  for (const int actions : branches)
    layer.bias.resize(layer.bias.size() + (std::size_t{2} * actions));
  for (std::size_t i = 0; i < 48 * layer.bias.size(); ++i)
    layer.weight.push_back(random.normal(i, 0) / 7);
  return {48, {{layer}}, {.branches = branches, .dueling = false, .support = {0, 1}}};
}

// Accounts of every kind, some of them leveraged enough to be ruined.
MarketOptions any_options() {
  using rc::gen::element;
  MarketOptions options{
      .account = {.equity = *element(1e3, 1e5, 1e7),
                  .leverage = *element(0.5, 1.0, 300.0),
                  .allow_short = *element(true, false)},
      .instrument = {.multiplier = *element(1.0, 50.0), .lot = *element(0.0, 0.1, 1.0)},
      .costs = {.spread_bps = *element(0.0, 2.0, 30.0), .maker_fee_bps = *element(-0.2, 0.5)},
      .reward = {.scale = 1}};
  const MarketOptions real = test::real_account();
  if (*element(true, false)) options.costs = real.costs;
  if (*element(true, false)) options.carry = real.carry;
  if (*element(true, false)) options.session = real.session;
  if (*element(true, false)) options.account.max_daily_loss = 0.01;
  if (*element(true, false)) options.account.max_drawdown = 0.02;
  return options;
}

Bars scaled_from(Bars bars, std::int64_t first, double factor) {
  for (Bar& bar : std::span(bars).subspan(first)) {
    for (double* value : {&bar.open, &bar.high, &bar.low, &bar.close, &bar.volume})
      *value *= factor;
  }
  return bars;
}

TEST_CASE("later bars change no earlier feature, action or fill") {
  constexpr std::int64_t kKept = 400;
  const Bars bars = thin_bars(600);
  const MarketOptions options = GENERATE(MarketOptions{}, test::real_account());
  const Market shorter = market_of({bars.begin(), bars.begin() + kKept}, options);
  const Policy policy = random_policy({5, 3, 3});
  const Backtest before = must(backtest(shorter, {kWarmupBars, kKept}, policy));
  REQUIRE(before.performance.trades > (options.account.max_drawdown ? 40 : 100));

  Bars with_gap = bars;  // a break that comes sooner than the clock says
  with_gap.erase(with_gap.begin() + kKept, with_gap.begin() + kKept + 100);
  for (const Bars& longer : {bars, scaled_from(bars, kKept, 1.5), with_gap}) {
    const Market market = market_of(longer, options, shorter.fit());
    const Backtest after = must(backtest(market, {kWarmupBars, market.size()}, policy));
    CHECK(std::ranges::equal(market.copy_observations({0, kKept}),
                             shorter.copy_observations({0, kKept})));
    CHECK(std::equal(before.rows.begin(), before.rows.end(), after.rows.begin()));
    CHECK(std::equal(before.orders.begin(), before.orders.end(), after.orders.begin()));
  }
}

TEST_CASE("nothing is fitted on the validation or the test span") {
  const Bars bars = thin_bars(1000);
  const Spans spans = must(split_bars(1000));
  const MarketOptions options = GENERATE(MarketOptions{}, test::real_account());
  const auto fit_of = [&](const Bars& data) { return market_of(data, options, spans.train).fit(); };
  CHECK(fit_of(scaled_from(bars, spans.test.begin, 1000)) == fit_of(bars));
  CHECK(fit_of(scaled_from(bars, spans.train.end, 0.001)) == fit_of(bars));
  CHECK_FALSE(fit_of(scaled_from(bars, spans.train.end - 1, 1000)) == fit_of(bars));
}

TEST_CASE("the books balance for any account and any actions") {
  int ruins = 0;
  CHECK(rc::check([&ruins] {
    const MarketOptions options = any_options();
    const auto seed = *rc::gen::arbitrary<std::uint64_t>();
    const Backtest result = trade_all(market_of(thin_bars(300, seed), options), any_action(seed));
    ruins += result.ruined ? 1 : 0;
    const double multiplier = options.instrument.multiplier;
    const double tolerance = 1e-9 * options.account.equity * options.account.leverage;

    // An account kept apart, from the orders alone.
    auto order = result.orders.begin();
    double position = 0;
    double cash = options.account.equity;
    double costs = 0;
    double written_off = result.profit.written_off;
    double rewards = 0;
    for (const BacktestRow& row : result.rows) {
      for (; order != result.orders.end() && order->time_ns == row.time_ns; ++order) {
        position += order->filled;
        cash -= (order->filled * order->price * multiplier) + order->fee;
        costs += order->fee + order->spread + order->impact;
      }
      if (row.equity <= kRuinShare * options.account.equity) cash += std::exchange(written_off, 0);
      cash -= row.carry;
      costs += row.carry;
      rewards += row.reward;
      RC_ASSERT(!row.halted || row.position == 0);
      RC_ASSERT(row.position == position);
      RC_ASSERT(std::abs(row.cash - cash) < tolerance);
      RC_ASSERT(std::abs(row.equity - (cash + (position * row.close * multiplier))) < tolerance);
    }
    const double net = result.rows.back().equity - options.account.equity;
    RC_ASSERT(std::abs(result.profit.gross - costs + result.profit.written_off - net) < tolerance);
    RC_ASSERT(std::abs(result.profit.net() - net) < tolerance);
    RC_ASSERT(std::abs(rewards - result.performance.net_log_return) < 1e-9);
  }));
  CHECK(ruins > 0);
}

TEST_CASE("for fixed fills, higher costs never help") {
  // The account is a little over two lots, so that any costs leave the same sizes.
  const Bars bars = thin_bars(200);
  const auto run = [&bars](const CostOptions& costs) {
    const MarketOptions options{
        .account = {.equity = 25'000}, .instrument = {.lot = 100}, .costs = costs};
    return trade_all(market_of(bars, options), [](const Situation& situation) {
      return FactoredAction{situation.index % 20 < 10 ? Exposure::kLong : Exposure::kHalfShort};
    });
  };
  const Backtest cheap = run({1, 1, 1, 0.1});
  for (const CostOptions& costs : {CostOptions{5, 1, 1, 0.1},
                                   {1, 5, 1, 0.1},
                                   {1, 1, 1, 2},
                                   {1, 1, 1, 0.1, 0.01},
                                   {1, 1, 1, 0.1, 0, 20}}) {
    const Backtest dear = run(costs);
    REQUIRE(std::ranges::equal(dear.rows, cheap.rows, {}, &BacktestRow::position,
                               &BacktestRow::position));
    CHECK(dear.profit.gross == Approx(cheap.profit.gross));
    CHECK(dear.profit.net() < cheap.profit.net());
  }
}

TEST_CASE("without costs a short earns exactly minus the long") {
  const Market market =
      market_of(thin_bars(40), {.account = {.equity = 1000}, .costs = test::kNoCosts});
  const auto hold = [&market](Exposure exposure) {
    return trade_all(market, [=](const Situation&) { return FactoredAction{exposure}; })
        .profit.net();
  };
  const Bars& bars = market.bars();
  CHECK(hold(Exposure::kLong) == Approx(1000 / bars[0].close * (bars.back().close - bars[1].open)));
  CHECK(hold(Exposure::kShort) == -hold(Exposure::kLong));

  const Market funded =
      market_of(bars, {.costs = test::kNoCosts, .carry = {.funding_column = "funding"}});
  const auto paid = [&funded](Exposure exposure) {
    return trade_all(funded, [=](const Situation&) { return FactoredAction{exposure}; })
        .profit.carry;
  };
  CHECK(paid(Exposure::kHalfLong) > 0);
  CHECK(paid(Exposure::kHalfShort) == Approx(-paid(Exposure::kHalfLong)));
}

TEST_CASE("a fully invested bar's reward has a deviation of 1 on the training span") {
  const Market market = market_of(thin_bars(3000), {.account = {.equity = 100, .leverage = 3}});
  double squares = 0;
  for (const BacktestRow& row : trade_all(market, buy_and_hold()).rows)
    squares += row.reward * row.reward;
  CHECK(std::sqrt(squares / 3000) == Approx(1).margin(0.1));
  CHECK(market.typical_reward() == Approx(1));
}

TEST_CASE("the baselines do what their names say") {
  const Market market = market_of(must(synthetic_bars(test::strong({.bars = 500}))));
  const Performance flat = trade_all(market, stay_flat()).performance;
  CHECK((flat.bars == 500 && flat.trades == 0 && flat.net_log_return == 0));
  CHECK_FALSE((flat.sharpe || flat.sortino || flat.calmar));

  const Performance held = trade_all(market, buy_and_hold()).performance;
  CHECK(held.trades == 1);
  CHECK(held.net_log_return ==
        Approx(std::log(market.bars().back().close / market.bars()[1].open) - 2e-4).margin(1e-5));
  CHECK(trade_all(market, random_exposure(1)).performance.trades == Approx(400).margin(30));

  Bars hill;
  for (int i = 0; i < 200; ++i) {
    const double price = 1000 - std::abs(i - 100);
    hill.push_back({i * kNanosPerDay, price, price, price, price, 1e9});
  }
  const Backtest followed = trade_all(market_of(hill), moving_average_rule());
  CHECK(followed.rows[100].position > 0);
  CHECK(followed.rows[150].position < 0);
}

TEST_CASE("a policy with the exposure branch alone is routed, and other shapes are refused") {
  const Market market = market_of(must(synthetic_bars(test::strong({.bars = 300}))),
                                  {.account = {.allow_short = false}});
  const Backtest result = must(backtest(market, {kWarmupBars, 300}, random_policy({5})));
  CHECK(result.performance.trades > 20);
  CHECK(std::ranges::all_of(result.rows, [](const BacktestRow& row) {
    return row.position >= 0 && row.action % 9 == 1;
  }));
  CHECK(kind_of(backtest(market, {0, 300}, random_policy({2})).status()) == ErrorKind::kShape);
  CHECK(kind_of(backtest(market, {0, 301}, stay_flat()).status()) == ErrorKind::kData);
}

TEST_CASE("an account that does not fit the data gets a warning that names the key") {
  Bars bars = thin_bars(200);
  const auto warnings = [&bars](const MarketOptions& options) {
    std::string all;
    for (const auto& warning : trade_all(market_of(bars, options), random_exposure(1)).warnings)
      all += warning;
    return all;
  };
  CHECK(warnings({.account = {.equity = 1000}}).empty());
  CHECK_THAT(warnings({.account = {.equity = 1e8}}),
             Contains("volume cap") && Contains("account.equity"));
  CHECK_THAT(warnings({.instrument = {.multiplier = 125'000, .lot = 1}}),
             Contains("instrument.lot"));
  CHECK_THAT(warnings({.account = {.max_position = 1}}), Contains("account.max_position"));

  for (Bar& bar : bars) bar.volume = 0;
  CHECK_THAT(warnings({.account = {.equity = 1e8}}),
             Contains("no volume") && !Contains("volume cap"));
  CHECK(trade_all(market_of(bars), random_exposure(1)).profit.impact == 0);
}

TEST_CASE("a market infers its tick, and puts the user's columns after the account's") {
  const Bars bars = {{1, 10, 10.75, 9.5, 10.5, 1}, {2, 10.5, 12, 10.5, 12, 1}};
  FeatureTable table{.width = 43, .values = std::vector<float>(86), .regimes = {{}, {}}};
  table.values.back() = 8;
  const Market market = must(Market::create(bars, table, {}, Span{0, 2}));
  CHECK(market.rules().tick == 0.25);
  CHECK(market.observation_size() == 56);
  CHECK(market.copy_observations({1, 2})[48] == 1);
}

TEST_CASE("a market refuses bad bars, options and fits") {
  const Bars bars = thin_bars(100);
  const auto refusal = [](Bars data, const MarketOptions& options = {}) {
    return message_of(Market::create(std::move(data), options, Span{0, 100}).status());
  };
  CHECK_THAT(refusal(bars, {.costs = {.spread_bps = -1}}), Contains("costs.spread_bps"));
  CHECK_THAT(refusal({}), Contains("at least 2 bars"));
  CHECK_THAT(refusal({bars.rbegin(), bars.rend()}), Contains("oldest first"));
  CHECK_THAT(refusal(scaled_from(bars, 1, -1)), Contains("2020-01-01T00:05:00Z"));
  CHECK_THAT(refusal(scaled_from(bars, 1, 1e40)), Contains("rescale"));
  CHECK(kind_of(Market::create(bars, {}, MarketFit{}).status()) == ErrorKind::kShape);
}

}  // namespace
}  // namespace ml
