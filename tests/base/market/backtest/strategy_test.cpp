#include <array>
#include <cmath>

#include <ml/base/market/backtest/strategies.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

Market free_market(AccountOptions account = {}) {
  return market_of(must(synthetic_bars(strong({.bars = 200}))),
                   {.account = account, .costs = kNoCosts, .orders = {.dead_band = 0}});
}

Strategy holding(double exposure) {
  return [=](const Situation&) { return Target{exposure}; };
}

TEST_CASE("a real exposure is that share of the leverage limit, and is cut to the limits") {
  const Market market = free_market({.leverage = 2, .allow_short = false});
  const auto [asked, legal, nearest] =
      GENERATE(table<double, double, Exposure>({{0.37, 0.37, Exposure::kHalfLong},
                                                {0.25, 0.25, Exposure::kFlat},
                                                {7, 1, Exposure::kLong},
                                                {-0.3, 0, Exposure::kFlat}}));
  const std::vector<BacktestRow> rows = trade_all(market, holding(asked)).rows;
  for (std::size_t at = 1; at < rows.size(); ++at) {
    const BacktestRow& before = rows[at - 1];
    REQUIRE(before.exposure == legal);
    REQUIRE(before.action == FactoredAction{nearest}.index());
    REQUIRE(rows[at].position == Approx(legal * 2 * before.equity / before.close));
  }
}

TEST_CASE("an exposure that is not a number is an error that gives its bar") {
  const Market market = free_market();
  const Status status = backtest(market, {100, 200}, holding(NAN)).status();
  CHECK(kind_of(status) == ErrorKind::kNumerical);
  CHECK_THAT(message_of(status), Catch::Contains(format_time(market.bars()[100].time_ns)));
}

TEST_CASE("a delayed strategy keeps its real exposures") {
  const Market market = free_market();
  const Backtest prompt =
      trade_all(market, [](const Situation& now) { return Target{std::sin(now.index)}; });
  const Backtest late = trade_all(market, delayed(prompt, 2));
  for (int at = 0; at < 200; ++at)
    REQUIRE(late.rows[at].exposure == (at < 2 ? 0 : std::sin(at - 2)));
}

TEST_CASE("each instrument of a batch, and each copy of a strategy, has a state of its own") {
  const Strategy summing = [sum = 0.0](const Situation& now) mutable {
    return Target{sum += static_cast<double>(now.index) / 100};
  };
  const Rules<double> rules;
  const AccountState<double> account;
  const PositionState<double> position;
  const MarketBar<double> bar;
  const auto at = [&](std::int64_t index, int instrument) {
    return Situation{index, {}, {}, {}, rules, account, position, bar, instrument};
  };
  const std::array batch = {at(1, 0), at(10, 1)};
  std::array<Target, 2> targets;
  summing.decide(batch, targets);
  Strategy copy;
  copy = summing;
  summing.decide(batch, targets);
  summing.decide(batch, targets);
  CHECK(targets[0].exposure == Approx(0.03));
  CHECK(targets[1].exposure == Approx(0.3));
  copy.decide(batch, targets);
  CHECK(targets[1].exposure == Approx(0.2));
}

}  // namespace
}  // namespace ml::test
