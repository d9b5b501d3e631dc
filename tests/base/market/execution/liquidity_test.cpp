// Bars that cannot fill every order.
#include <vector>

#include "support/catch.hpp"
#include "support/markets.hpp"
#include "support/traps.hpp"

namespace ml::test {
namespace {

// 100 usual bars, then one bar of one price after each of these moves, then 5 usual ones.
Bars with_single_prices(const std::vector<double>& moves) {
  Bars bars = bars_of(true_trades({.bars = 100}));
  for (std::size_t i = 0; i < moves.size() + 5; ++i) {
    const double price = bars.back().close * (1 + (i < moves.size() ? moves[i] : 0));
    const double range = i < moves.size() ? 1 : 1.002;
    bars.push_back({bars.back().time_ns + (3600 * kNanosPerSecond), price, price * range,
                    price / range, price, 1e9});
  }
  return bars;
}

// The first bar at whose close the position has this side, if it is asked for from bar 99 on.
std::int64_t first_held(const Bars& bars, Exposure side) {
  const Backtest result = trade_all(market_of(bars), [side](const Situation& now) {
    return FactoredAction{now.index < 99 ? Exposure::kFlat : side};
  });
  return std::ranges::find_if(result.rows,
                              [](const BacktestRow& row) { return row.position != 0; }) -
         result.rows.begin();
}

TEST_CASE("a bar that is locked at its limit fills only the side that has takers") {
  const double limit = GENERATE(0.1, -0.1);
  const auto with = limit > 0 ? Exposure::kLong : Exposure::kShort;
  const auto against = limit > 0 ? Exposure::kShort : Exposure::kLong;
  CHECK(first_held(with_single_prices({limit}), with) == 101);
  CHECK(first_held(with_single_prices({limit}), against) == 100);
  CHECK(first_held(with_single_prices({limit, 0, 0}), with) == 103);
  CHECK(first_held(with_single_prices(std::vector(20, limit)), with) == 120);
  CHECK(first_held(with_single_prices({limit / 100}), with) == 100);  // a lone trade is no lock
  CHECK(first_held(closes_of(with_single_prices({limit})), with) == 100);
}

TEST_CASE("a loss limit cannot liquidate into a locked bar") {
  const Market market =
      market_of(with_single_prices({-0.1, -0.1}), {.account = {.max_drawdown = 0.08}});
  const Backtest result = trade_all(market, [](const Situation& now) {
    return FactoredAction{now.index < 98 ? Exposure::kFlat : Exposure::kLong};
  });
  CHECK((result.rows[100].halted && result.rows[101].position > 0));
  CHECK(result.rows[102].position == 0);
  CHECK(result.rows.back().equity == Approx(81'000).epsilon(0.01));
}

TEST_CASE("closes alone fill market orders alone, and allow an agent no other") {
  const Bars bars = bars_of(bounced(true_trades({.bars = 500}), 0.006));
  const auto others = [](const Backtest& result, double OrderRecord::* size) {
    return std::ranges::count_if(result.orders, [&](const OrderRecord& order) {
      return order.type != OrderType::kMarket && order.*size != 0;
    });
  };
  const Backtest masked = trade_all(market_of(closes_of(bars)), any_action(1));
  CHECK(masked.performance.trades > 300);
  CHECK(others(masked, &OrderRecord::units) == 0);

  const Backtest unaware =
      trade_all(market_of(closes_of(bars), {}, market_of(bars).fit()), any_action(1));
  CHECK(others(unaware, &OrderRecord::units) > 200);
  CHECK(others(unaware, &OrderRecord::filled) == 0);
}

}  // namespace
}  // namespace ml::test
