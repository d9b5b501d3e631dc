// Accounts worked out line by line, from the terms of each market and without the code under test.
#include <cmath>
#include <limits>
#include <vector>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml {
namespace {

using enum Exposure;
using test::must;

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

// A bar, the account at its close, and what is decided there.
struct Line {
  const char* time;
  double open;
  double close;
  double position;
  double equity;
  FactoredAction action;
};

Backtest check_ledger(const std::vector<Line>& lines, const MarketOptions& options,
                      const BarColumns& extra = {}) {
  Bars bars;
  for (const Line& line : lines) {
    bars.push_back({test::time_of(line.time), line.open, 1.001 * std::max(line.open, line.close),
                    0.999 * std::min(line.open, line.close), line.close, 1e6});
  }
  const Market market =
      must(Market::create(bars, compute_features(bars), options, Span{0, std::ssize(bars)}, extra));
  const Backtest result = test::trade_all(
      market, [&](const Situation& situation) { return lines[situation.index].action; });
  for (std::size_t i = 0; i < lines.size(); ++i) {
    INFO(lines[i].time);
    CHECK(std::abs(result.rows[i].position - lines[i].position) < 1e-9);
    CHECK(std::abs(result.rows[i].equity - lines[i].equity) < 1e-5);
  }
  return result;
}

TEST_CASE("the ledger of a future with a multiplier and a fee for each contract") {
  const Backtest result = check_ledger(
      {// 10 * 100,000 / (50 * 4000) = 5 contracts.
       {"2024-01-02T15:00", 4000, 4000, 0, 100'000, {kLong}},
       // Buys 5 at 4002.125: 250 * 7.875 = 1968.75, less 5 * 2.25. Half short is 2.54, so 2.
       {"2024-01-02T16:00", 4002, 4010, 5, 101'957.50, {kHalfShort}},
       // Sells 7 at 4008.375: 250 * -1.625 + 100 * 12.125 = 806.25, less 7 * 2.25.
       {"2024-01-02T17:00",
        4008.5,
        3996.25,
        -2,
        102'748.00,
        {kFlat, OrderType::kLimit, Urgency::kAggressive}},
       // The limit rests a tick below the close, and buys 2 at 3996: 100 * 0.25, less 2 * 2.25.
       {"2024-01-02T18:00", 3997, 3998, 0, 102'768.50, {kFlat}}},
      {.account = {.leverage = 10},
       .instrument = {.multiplier = 50, .lot = 1, .tick = 0.25},
       .costs = {.taker_fee_bps = 0,
                 .maker_fee_bps = 0,
                 .impact = 0,
                 .fee_per_unit = 2.25,
                 .spread_ticks = 1}});
  CHECK(result.profit.fees == Approx(14 * 2.25));
  CHECK(result.profit.spread == Approx(12 * 50 * 0.125));
}

TEST_CASE("the ledger of a share with a minimum fee, across a change to daylight-saving time") {
  // New York trades from 14:30 to 21:00 UTC on the Friday, and from 13:30 to 20:00 on the Monday.
  // To borrow costs 0.01% a day.
  const Backtest result = check_ledger(
      {{"2024-03-08T19:30", 50, 50, 0, 10'000, {kHalfShort}},
       // Sells 100 at 50.09: 100 * -0.11, less the minimum of 1. Short is 198.96, so 198.
       {"2024-03-08T20:00", 50.1, 50.2, -100, 9988, {kShort}},
       // Sells 98 at 50.19: 100 * 0.2 + 98 * 0.19, less 1, less half an hour on 5020 = 0.010458.
       {"2024-03-08T20:30", 50.2, 50, -198, 10'025.609542, {kLong}},
       // That order expired. 198 * 0.4, less 65 hours, not 66, on 9900 = 2.68125.
       {"2024-03-11T13:30", 49.5, 49.6, -198, 10'102.128292, {kLong}},
       // Buys 401 at 49.71: 198 * -0.11 + 203 * 0.19, less 401 * 0.005, less 0.02046 on 9820.8.
       {"2024-03-11T14:00", 49.7, 49.9, 203, 10'116.892832, {kLong}},
       // 203 * 0.5.
       {"2024-03-11T19:30", 50.3, 50.4, 203, 10'218.392832, {kFlat}},
       // The market has shut, so nothing is sold: 203 * 0.1.
       {"2024-03-11T20:00", 50.4, 50.5, 203, 10'238.692832, {kFlat}}},
      {.account = {.equity = 10'000},
       .instrument = {.lot = 1, .tick = 0.01},
       .costs = {.taker_fee_bps = 0,
                 .impact = 0,
                 .fee_per_unit = 0.005,
                 .min_fee = 1,
                 .spread_ticks = 2},
       .carry = {.short_rate = -0.0365},
       .session = {.zone = "America/New_York", .open = "09:30", .close = "16:00"}});
  CHECK(result.profit.fees == Approx(4.005));
  CHECK(std::ranges::count_if(result.orders, &OrderRecord::expired) == 2);
}

TEST_CASE("the ledger of a perpetual with funding and a quoted spread") {
  const Backtest result = check_ledger(
      {{"2024-01-01T00:00", 40'000, 40'000, 0, 10'000, {kLong}},
       // Buys 0.5 at 40,010.5: 0.5 * 189.5, less 0.05% of 20,005.25 = 10.002625.
       {"2024-01-01T04:00", 40'010, 40'200, 0.5, 10'084.747375, {kLong}},
       // 0.5 * -400, and pays 0.03% of 20,100 = 6.03. Short is 0.4964, so 0.496.
       {"2024-01-01T08:00", 40'200, 39'800, 0.5, 9878.717375, {kShort}},
       // The spread is still 2. Sells 0.996 at 39,789: 0.5 * -11 + 0.496 * 289, less 19.814922.
       {"2024-01-01T12:00", 39'790, 39'500, -0.496, 9996.746453, {kShort}},
       // 0.496 * -100, and earns 0.02% of 19,592 = 3.9184.
       {"2024-01-01T16:00", 39'500, 39'600, -0.496, 9951.064853, {kFlat}},
       // Buys 0.496 at 39,621.5: 0.496 * -21.5, less 9.826132.
       {"2024-01-01T20:00", 39'620, 39'700, 0, 9930.574721, {kFlat}}},
      {.account = {.equity = 10'000, .leverage = 2},
       .instrument = {.lot = 0.001},
       .costs = {.taker_fee_bps = 5, .impact = 0, .spread_column = "spread"},
       .carry = {.funding_column = "funding"}},
      {{"spread", {1, 2, kNone, 4, 3, 9}}, {"funding", {1e-4, kNone, 3e-4, kNone, 2e-4, kNone}}});
  CHECK(result.profit.carry == Approx(6.03 - 3.9184));
}

TEST_CASE("the ledger of a margin loan, interest on cash, and a funding rate that stays in force") {
  // Each day cash earns 0.01%, a long pays 0.02%, and funding is 3 times the last rate seen.
  check_ledger({{"2024-01-04T00:00", 100, 100, 0, 10'000, {kLong}},
                // Earns 1 on the cash, and buys 200.
                {"2024-01-05T00:00", 100, 100, 200, 10'001, {kLong}},
                // Three days of 0.9999 on the loan, 4 on the position and 6 of funding.
                {"2024-01-08T00:00", 100, 100, 200, 9968.0003, {kFlat}},
                // One day of 1.00319997 and 4, while the funding of 12 is now earned.
                {"2024-01-09T00:00", 100, 100, 0, 9974.9971, {kFlat}}},
               {.account = {.equity = 10'000, .leverage = 2},
                .costs = test::kNoCosts,
                .carry = {.long_rate = -0.073,
                          .cash_rate = 0.0365,
                          .funding_column = "rate",
                          .funding_hours = 8}},
               {{"rate", {1e-4, kNone, -2e-4, 0.05}}});
}

}  // namespace
}  // namespace ml
