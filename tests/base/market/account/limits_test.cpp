#include <algorithm>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml {
namespace {

using test::market_of;
using test::trade_all;

// Four bars a day at a price of 100, from midnight on.
Bars still_days(int days) {
  Bars bars;
  for (int i = 0; i < 4 * days; ++i) bars.push_back({i * kNanosPerDay / 4, 100, 100, 100, 100, 0});
  return bars;
}

Backtest hold(Exposure exposure, const Bars& bars, const AccountOptions& account,
              const SessionOptions& session = {}) {
  return trade_all(
      market_of(bars, {.account = account, .costs = test::kNoCosts, .session = session}),
      [exposure](const Situation&) { return FactoredAction{exposure}; });
}

// For each close: H where halted, else 1 with a position and 0 without.
std::string states(const Backtest& result) {
  std::string text;
  for (const BacktestRow& row : result.rows) {
    const char held = row.position == 0 ? '0' : '1';
    text += row.halted ? 'H' : held;
  }
  return text;
}

TEST_CASE("a limit is judged on the bar's worst price, even where the close has recovered") {
  Bars bars = still_days(4);
  bars[5].low = 94.9;
  bars[5].high = 104.9;
  CHECK(states(hold(Exposure::kShort, bars, {.max_drawdown = 0.05})) == "0111111111111111");
  CHECK(states(hold(Exposure::kLong, bars, {.max_drawdown = 0.052})) == "0111111111111111");
  CHECK(states(hold(Exposure::kLong, bars, {.max_drawdown = 0.05})) == "01111HHHHHHHHHHH");
  CHECK(states(hold(Exposure::kShort, bars, {.max_drawdown = 0.048})) == "01111HHHHHHHHHHH");
  CHECK(states(hold(Exposure::kLong, bars, {.max_drawdown = 0.05, .rearm_days = 2})) ==
        "01111HHHHHHH0111");

  const Backtest daily = hold(Exposure::kLong, bars, {.max_daily_loss = 0.05});
  CHECK(states(daily) == "01111HHH01111111");
  CHECK((daily.performance.halted_bars == 3 && daily.performance.breaches == 1));
  CHECK(daily.orders.at(1).liquidation == Liquidation::kDailyLoss);
  CHECK(daily.orders.at(1).price == 100);
}

TEST_CASE("a daily loss is measured from the day's start, and a drawdown from the last breach") {
  Bars bars = still_days(6);
  for (int i = 0; i < 24; ++i) bars[i].open = bars[i].high = bars[i].low = bars[i].close = 100 - i;
  CHECK(hold(Exposure::kLong, bars, {.max_daily_loss = 0.055}).performance.breaches == 0);
  // Bought at 99, sold at 93; bought at 91, sold at 85; bought at 83, sold at 78.
  const Backtest result = hold(Exposure::kLong, bars,
                               {.max_drawdown = 0.055, .max_daily_loss = 0.055, .rearm_days = 1});
  CHECK(states(result) == "0111111H0111111H011111HH");
  CHECK(result.performance.breaches == 3);
}

TEST_CASE("a gap breaches a limit even where the position is sold at that open") {
  Bars bars = still_days(1);
  bars[2].open = bars[2].low = 90;
  const auto run = [&bars](int exit_at) {
    return states(trade_all(
        market_of(bars, {.account = {.max_daily_loss = 0.05}, .costs = {2}}),
        [=](const Situation& situation) {
          return FactoredAction{situation.index == exit_at - 1 ? Exposure::kLong : Exposure::kFlat};
        }));
  };
  CHECK(run(1) == "01HH");
  CHECK(run(2) == "0010");  // bought after the gap
}

TEST_CASE("prices outside the trading hours breach nothing, and a day starts at the close") {
  Bars bars = still_days(2);  // from a Thursday
  const SessionOptions session{.open = "00:00", .close = "18:00"};
  bars[3].low = 90;
  CHECK(states(hold(Exposure::kLong, bars, {.max_daily_loss = 0.05}, session)) == "01111111");
  bars[2].low = 90;
  CHECK(states(hold(Exposure::kLong, bars, {.max_daily_loss = 0.05}, session)) == "01H01111");
}

TEST_CASE("the agent sees how much of the nearer limit is used, and all of it while halted") {
  Bars bars = still_days(1);
  bars[1].low = bars[1].close = 99;
  bars[2].low = 90;
  std::vector<float> seen;
  trade_all(market_of(bars, {.account = {.max_drawdown = 0.5, .max_daily_loss = 0.04},
                             .costs = test::kNoCosts}),
            [&](const Situation& situation) {
              seen.push_back(situation.observation[kMarketFeatures + 2]);
              return FactoredAction{Exposure::kLong};
            });
  CHECK_THAT(seen, Catch::Matchers::Approx(std::vector{0.0F, 0.25F, 1.0F, 1.0F}));
}

}  // namespace
}  // namespace ml
