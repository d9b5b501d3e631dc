#include <algorithm>
#include <cmath>
#include <vector>

#include <ml/base/verdict/track_record.hpp>

#include "base/market/backtest/simulation.hpp"
#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

MarketOptions times(double multiple, MarketOptions options = {}) {
  CostOptions& costs = options.costs;
  costs.spread_bps = multiple * kAssumedSpreadBps;
  costs.taker_fee_bps = multiple * kAssumedTakerFeeBps;
  costs.maker_fee_bps = multiple * kAssumedMakerFeeBps;
  costs.impact = multiple * kAssumedImpact;
  costs.fee_per_unit *= multiple;
  costs.min_fee *= multiple;
  return options;
}

Result<Backtest> backtest_at_costs(const Market& market, Span span, const Strategy& strategy,
                                   double multiple) {
  const TradedSpan traded{market, span, copies_of(strategy)};
  return simulate({&traded, 1}, {.stress = cost_multiple(multiple)});
}

TrackRecord record_of(const Market& market, Span span, const Strategy& strategy) {
  return must(track_record(market, span, copies_of(strategy), 0, baselines(0)));
}

TEST_CASE("doubled costs are those of a market with each cost doubled") {
  MarketOptions options = real_account();
  options.costs.spread_column.clear();
  const Bars bars = thin_bars(3000);
  const TrackRecord record = record_of(market_of(bars, options), {0, 3000}, any_action(1));
  const Backtest dearer = trade_all(market_of(bars, times(2, options)), any_action(1));
  CHECK(record.doubled.performance.trades == dearer.performance.trades);
  CHECK(record.doubled.performance.net_log_return ==
        Approx(dearer.performance.net_log_return).epsilon(1e-9));
  CHECK(record.doubled.performance.net_log_return != record.agent.performance.net_log_return);
}

TEST_CASE("higher costs do not raise a maker's rebate") {
  const Market market = market_of(thin_bars(500), {.costs = {0, 0, -1, 0}});
  const TrackRecord record = record_of(market, {0, 500}, any_action(1));
  CHECK(record.backtest.profit.fees < 0);
  CHECK(record.doubled.returns == record.agent.returns);
}

TEST_CASE("a delay takes away what was known for one bar only") {
  const Market market =
      market_of(must(synthetic_bars(strong({.bars = 2000, .signal = 0}))), {.costs = kNoCosts});
  const Strategy peeking = [&](const Situation& now) {
    const bool rises = now.index + 1 < market.size() && market.columns()[now.index + 1].close > 0;
    return FactoredAction{rises ? Exposure::kLong : Exposure::kShort};
  };
  const TrackRecord record = record_of(market, {0, 2000}, peeking);
  CHECK(record.agent.performance.net_log_return > 1);
  CHECK(std::abs(record.delayed.performance.net_log_return) < 0.15);
  CHECK_FALSE(break_even_costs(record));  // there are none to raise

  const Backtest late = trade_all(market, delayed(record.backtest));
  CHECK(late.rows[0].action == FactoredAction().index());
  for (int i = 1; i < 2000; ++i) REQUIRE(late.rows[i].action == record.backtest.rows[i - 1].action);
}

TEST_CASE("the profit is gone at the break-even costs, of one span and of several") {
  const Bars bars = must(synthetic_bars(strong({.bars = 6000, .seed = 3})));
  const double level = GENERATE(0.2, 1.0, 3.0, 20.0);
  const std::vector<Span> spans = GENERATE(
      std::vector<Span>{{0, 6000}}, std::vector<Span>{{0, 2000}, {2000, 4000}, {4010, 6000}});
  // The router would choose other orders in a market that is known to be dearer.
  const Strategy by_market_orders = [rule = moving_average_rule()](const Situation& now) {
    return FactoredAction{rule(now).exposure};
  };
  const auto joined_at = [&](double multiple) {
    const Market market = market_of(bars, times(multiple));
    std::vector<TrackRecord> records;
    records.reserve(spans.size());
    for (const Span span : spans) records.push_back(record_of(market, span, by_market_orders));
    return must(join(records));
  };
  const double even = level * break_even_costs(joined_at(level)).value_or(0);
  CAPTURE(level, even);
  CHECK(joined_at(0.98 * even).agent.performance.net_log_return > 0);
  CHECK(joined_at(1.02 * even).agent.performance.net_log_return < 0);
}

TEST_CASE("a strategy is not told that costs are higher") {
  const Market market = market_of(must(synthetic_bars(strong({.bars = 3000}))));
  const Strategy thrifty = [](const Situation& situation) {
    const bool is_cheap = situation.now.half_spread + situation.rules.taker_fee < 3e-4;
    return Target{is_cheap && situation.index % 20 < 10 ? 1.0 : 0.0};
  };
  const Backtest dearer = must(backtest_at_costs(market, {0, 3000}, thrifty, 8));
  const Backtest plain = trade_all(market, thrifty);
  CHECK(
      std::ranges::equal(dearer.rows, plain.rows, {}, &BacktestRow::action, &BacktestRow::action));
  CHECK(dearer.rows.back().equity < plain.rows.back().equity);
}

TEST_CASE("the break-even costs are found where doubling them happens to help") {
  const Market market = market_of(must(synthetic_bars(strong({.bars = 3000}))));
  int made = 0;
  const StrategyFactory luckier_later = [&](const Market&) -> Result<Strategy> {
    return made++ == 0 ? moving_average_rule() : synthetic_oracle(strong());
  };
  const TrackRecord record = must(track_record(market, {0, 3000}, luckier_later));
  REQUIRE(record.cost_curve.at(1).net_log_return > record.cost_curve.at(0).net_log_return);
  const double even = break_even_costs(record).value_or(0);
  CHECK(must(backtest_at_costs(market, {0, 3000}, synthetic_oracle(strong()), even))
            .performance.net_log_return == Approx(0).margin(0.02));
}

TEST_CASE("without a gross profit there are no costs at which to break even") {
  const Market market =
      market_of(must(synthetic_bars(strong({.bars = 2000, .signal = 0, .drift_bps = -3}))),
                {.carry = {.cash_rate = 0.05}});
  CHECK(break_even_costs(record_of(market, {0, 2000}, buy_and_hold())) == 0);
  CHECK(break_even_costs(record_of(market, {0, 2000}, stay_flat())) == 0);
}

TEST_CASE("the market's return is that of holding it for nothing, with its breaks and carry") {
  MarketOptions options{
      .costs = kNoCosts, .carry = real_account().carry, .orders = {.dead_band = 1e-9}};
  if (GENERATE(false, true)) options.session = real_account().session;
  const Market market = market_of(must(synthetic_bars(strong({.bars = 3000}))), options);
  const TrackRecord record = record_of(market, {100, 3000}, buy_and_hold());
  for (std::size_t i = 0; i < record.periods.size(); ++i) {
    REQUIRE(record.periods[i].market_return == Approx(record.agent.returns[i]).margin(1e-7));
    REQUIRE(record.periods[i].cash_return == Approx(record.baselines[0].returns[i]).margin(1e-15));
  }
}

TEST_CASE("joined spans are one account, with its equity, position and loss limits") {
  MarketOptions options = real_account();
  options.account.rearm_days = GENERATE(std::optional<int>(), std::optional(2));
  const Market market = market_of(thin_bars(3000), options);
  const std::vector spans = {record_of(market, {100, 1000}, any_action(2)),
                             record_of(market, {1000, 3000}, any_action(2))};
  const TrackRecord all = must(join(spans));
  const TrackRecord whole = record_of(market, {100, 3000}, any_action(2));
  REQUIRE(whole.agent.performance.breaches > 0);
  CHECK((all.backtest.rows == whole.backtest.rows));
  CHECK((all.backtest.orders == whole.backtest.orders));
  CHECK((all.crossing.returns == whole.crossing.returns));
  CHECK((all.doubled.returns == whole.doubled.returns));
  CHECK((all.delayed.returns == whole.delayed.returns));
  CHECK((all.baselines.at(1).returns == whole.baselines.at(1).returns));
  CHECK(all.by_span[0].net_log_return == spans[0].agent.performance.net_log_return);
  CHECK(all.by_span[0].net_log_return + all.by_span[1].net_log_return ==
        Approx(all.agent.performance.net_log_return));
  CHECK(all.by_span[0].trades + all.by_span[1].trades == all.agent.performance.trades);

  CHECK_FALSE(join({}).ok());
  CHECK_THAT(message_of(join(std::vector{spans[1], spans[0]}).status()),
             Catch::Contains("order of time"));
}

TEST_CASE("a position is held over a gap between two spans") {
  const Market market = market_of(thin_bars(600), {.costs = kNoCosts});
  const StrategyFactory holds = copies_of(buy_and_hold());
  const TrackRecord record =
      must(track_record({{market, {100, 200}, holds}, {market, {500, 600}, holds}}));
  CHECK(record.agent.returns[99] ==
        Approx((market.bars()[500].close / market.bars()[199].close) - 1).epsilon(1e-3));
}

TEST_CASE("the break-even cost in basis points is the fee that leaves nothing") {
  const Bars bars = must(synthetic_bars(strong({.bars = 6000})));
  const Strategy rule = [average = moving_average_rule()](const Situation& now) {
    return FactoredAction{average(now).exposure};
  };
  const double bps = break_even_bps(record_of(market_of(bars), {0, 6000}, rule)).value_or(0);
  const auto at_fee = [&](double fee_bps) {
    return trade_all(market_of(bars, {.costs = {0, fee_bps}}), rule).performance.net_log_return;
  };
  CHECK(at_fee(0.98 * bps) > 0);
  CHECK(at_fee(1.02 * bps) < 0);
  CHECK_FALSE(break_even_bps(record_of(market_of(bars), {0, 6000}, stay_flat())));
}

TEST_CASE("without stated costs, a track pays 10 bps each way and for what it borrows") {
  const Bars bars = must(synthetic_bars(strong({.bars = 3000})));
  const auto side = GENERATE(Exposure::kLong, Exposure::kShort);
  const Strategy hold = [side](const Situation&) { return FactoredAction{side}; };
  const AccountOptions account{.leverage = 3};
  const TrackRecord record = record_of(market_of(bars, {.account = account}), {0, 3000}, hold);
  // A long position of three times the equity has a negative cash balance, and a short one has not.
  const CarryOptions carry =
      side == Exposure::kLong ? CarryOptions{.cash_rate = 0.08} : CarryOptions{.short_rate = -0.03};
  const Market dear = market_of(bars, {.account = account, .costs = {2, 9}, .carry = carry});
  CHECK(record.high_costs.value_or(Track()).performance.net_log_return ==
        Approx(trade_all(dear, hold).performance.net_log_return).margin(1e-6));
  CHECK_FALSE(record_of(dear, {0, 3000}, hold).high_costs);
}

TEST_CASE("ratios leave out the interest on cash") {
  const Bars bars = must(synthetic_bars(strong({.bars = 3000})));
  const Market market =
      market_of(bars, {.carry = {.long_rate = 2, .short_rate = -2, .cash_rate = 2}});
  const Performance flat = trade_all(market, stay_flat()).performance;
  CHECK(flat.net_log_return > 0.05);
  CHECK_FALSE((flat.sharpe || flat.sortino));
  // These rates pay the same on all of the equity, whatever the position.
  CHECK(trade_all(market, buy_and_hold()).performance.sharpe.value_or(0) ==
        Approx(trade_all(market_of(bars), buy_and_hold()).performance.sharpe.value_or(9))
            .epsilon(0.02));
}

TEST_CASE("yearly figures go by the bars that are scored") {
  Bars bars = must(synthetic_bars(strong({.bars = 900})));
  const int scored = GENERATE(522, 40);
  std::int64_t day = 0;  // a Thursday
  for (int i = 0; i < 900; ++i) {
    const int to_next_weekday = day % 7 == 1 ? 3 : 1;
    day += i < 300 ? 28 : to_next_weekday;
    bars[i].time_ns = day * kNanosPerDay;
  }
  REQUIRE(periods_per_year(bars) < 40);
  CHECK(record_of(market_of(bars), {900 - scored, 900}, stay_flat()).periods_per_year ==
        Approx(261).margin(2));
}

}  // namespace
}  // namespace ml::test
