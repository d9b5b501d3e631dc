#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml {
namespace {

using Catch::Contains;
using test::market_of;
using test::must;
using test::time_of;
using test::trade_all;

Bars still_bars(const char* first, int count, int minutes = 60) {
  Bars bars;
  for (int i = 0; i < count; ++i) {
    bars.push_back({time_of(first) + (kNanosPerSecond * 60 * minutes * i), 50, 50, 50, 50, 1e6});
  }
  return bars;
}

// For each bar: '.' shut, 'b' open after a break, 'o' open, 'F' ends flat, 'L' ends flat too late.
std::string hours_of(const Bars& bars, const SessionOptions& session) {
  const Market market = market_of(bars, {.session = session});
  std::string text;
  for (const MarketBar<double>& bar : market.columns()) {
    const char open = bar.session.takes_orders ? 'o' : 'b';
    const char forced = bar.session.closing == Closing::kDue ? 'F' : 'L';
    const char trading = bar.session.closing == Closing::kNone ? open : forced;
    text += bar.session.is_open ? trading : '.';
  }
  return text;
}

FactoredAction go_long(const Situation&) { return {Exposure::kLong}; }

SessionOptions chicago() {
  return {.zone = "America/Chicago", .open = "17:00", .close = "16:00", .flat_at_weekend = true};
}

TEST_CASE("an overnight session follows its zone through both changes of the clock") {
  // Friday 18:00 UTC on. The weekend is 48 hours long in March, and 50 in November.
  CHECK(hours_of(still_bars("2024-03-08T18:00", 78), chicago()) ==
        "booF" + std::string(48, '.') + std::string(23, 'o') + ".oo");
  CHECK(hours_of(still_bars("2024-11-01T18:00", 79), chicago()) ==
        "boF" + std::string(50, '.') + std::string(23, 'o') + ".oo");
}

TEST_CASE("an order expires at a break, but not where one session runs into the next") {
  Bars bars = still_bars("2024-01-09T20:00", 5);
  bars.erase(bars.begin() + 2);
  CHECK(hours_of(bars, chicago()) == "bobo");
  CHECK(hours_of(bars, {.zone = "America/New_York", .open = "17:00", .close = "17:00"}) == "booo");
  CHECK(hours_of(bars, {}) == "oooo");
  CHECK(hours_of(still_bars("2024-01-12T22:00", 3), {.open = "00:00", .close = "24:00"}) == "bo.");
  CHECK(hours_of(still_bars("2024-01-08T00:00", 3, 1440), {.open = "09:30", .close = "16:00"}) ==
        "ooo");
}

TEST_CASE("flat_at_close sells at the last close, or with a warning after a missing one") {
  const SessionOptions session{.open = "09:00", .close = "12:00", .flat_at_close = true};
  Bars bars = still_bars("2024-01-08T09:00", 3);
  for (const Bar& bar : still_bars("2024-01-09T09:00", 2)) bars.push_back(bar);
  for (const Bar& bar : still_bars("2024-01-11T09:00", 3)) bars.push_back(bar);
  CHECK(hours_of(bars, session) == "boFboLoF");

  const Backtest result = trade_all(market_of(bars, {.session = session}), go_long);
  std::string held;
  for (const BacktestRow& row : result.rows) held += row.position == 0 ? '0' : '1';
  CHECK(held == "01001010");
  CHECK(result.orders.at(1).liquidation == Liquidation::kSessionClose);
  CHECK(result.orders.at(1).price < 50);
  CHECK_THAT(result.warnings.at(0), Contains("held over 1 of the breaks"));
}

TEST_CASE("the time features follow the zone") {
  const auto times = [](const char* time, const char* zone) {
    const FeatureTable table = must(compute_features(still_bars(time, 1), {.zone = zone}));
    return std::vector(&table.values[36], &table.values[40]);
  };
  CHECK(times("2024-03-04T14:30", "America/New_York") == times("2024-03-04T09:30", "UTC"));
  CHECK(times("2024-03-11T13:30", "America/New_York") == times("2024-03-04T09:30", "UTC"));

  const Bars bars = still_bars("2024-03-04T00:00", 30);
  CHECK(market_of(bars, {.session = {.zone = "Asia/Tokyo"}}).fit() != market_of(bars).fit());
  const Market tokyo =
      must(Market::create(bars, {.session = {.zone = "Asia/Tokyo"}}, market_of(bars).fit()));
  CHECK(tokyo.copy_observations({0, 1})[36] == market_of(bars).copy_observations({9, 10})[36]);
}

TEST_CASE("volume is turned into units of the position, and tick counts limit nothing") {
  const auto market = [](VolumeUnit unit) {
    return market_of(still_bars("2024-01-08T00:00", 4),
                     {.volume_unit = unit, .instrument = {.multiplier = 10}});
  };
  CHECK(market(VolumeUnit::kContracts).columns()[1].volume == 1e6);
  CHECK(market(VolumeUnit::kBase).columns()[1].volume == 1e5);
  CHECK(market(VolumeUnit::kQuote).columns()[1].typical_volume == 2000);
  CHECK(std::isinf(market(VolumeUnit::kTicks).columns()[1].volume));
  const Backtest result = trade_all(market(VolumeUnit::kTicks), go_long);
  CHECK((result.performance.trades == 1 && result.profit.impact == 0));
  CHECK_THAT(result.warnings.at(0), Contains("data.volume_unit"));
}

Result<Market> with_column(const MarketOptions& options, double value, int minutes = 60) {
  const Bars bars = still_bars("2024-01-08T00:00", 4, minutes);
  return Market::create(bars, compute_features(bars), options, Span{0, 4},
                        {{"x", std::vector(4, value)}});
}

TEST_CASE("a spread column is read in its unit") {
  const auto half_spread = [](SpreadUnit unit) {
    return must(with_column({.instrument = {.tick = 0.05},
                             .costs = {.spread_column = "x", .spread_column_unit = unit}},
                            2))
        .columns()[0]
        .half_spread;
  };
  CHECK(half_spread(SpreadUnit::kPrice) == Approx(0.02));
  CHECK(half_spread(SpreadUnit::kBps) == Approx(1e-4));
  CHECK(half_spread(SpreadUnit::kTicks) == Approx(1e-3));
}

TEST_CASE("options that cannot hold are refused by name, and doubtful ones get a warning") {
  const auto refusal = [](const MarketOptions& options, double value = 0, int minutes = 60) {
    return message_of(with_column(options, value, minutes).status());
  };
  for (const char* zone : {"New York", "localtime", "/etc/localtime", ""}) {
    CHECK_THAT(refusal({.session = {.zone = zone}}), Contains("session.zone"));
  }
  for (const char* time : {"", "9", "25:00", "09:30pm"}) {
    CHECK_THAT(refusal({.session = {.open = time, .close = "16:00"}}),
               Contains("session.open must"));
  }
  CHECK_THAT(refusal({.session = {.open = "9:30", .close = "16:00", .days = {"monday"}}}),
             Contains("not 'monday'"));
  CHECK_THAT(refusal({.session = {.flat_at_close = true}}), Contains("need trading hours"));
  CHECK_THAT(refusal({.session = chicago()}, 0, 1440), Contains("shorter than a day"));
  CHECK_THAT(refusal({.costs = {.spread_ticks = 1}}), Contains("set instrument.tick"));
  CHECK_THAT(refusal({.costs = {.spread_column = "y"}}), Contains("costs.spread_column names"));
  for (const double spread : {-1.0, 30.0}) {
    CHECK_THAT(refusal({.costs = {.spread_column = "x"}}, spread),
               Contains("2024-01-08T00:00:00Z") && Contains("spread_column_unit"));
  }
  const MarketOptions funded{.carry = {.funding_column = "x"}};
  CHECK_THAT(refusal(funded, 1), Contains("takes shares"));
  CHECK_THAT(refusal(funded, std::numeric_limits<double>::quiet_NaN()), Contains("no number"));
  CHECK_THAT(refusal({.carry = {.funding_hours = 8}}), Contains("carry.funding_column"));

  const auto warning = [](const MarketOptions& options) {
    return market_warnings(must(with_column(options, 1e-4)), {0, 4}).at(0);
  };
  CHECK_THAT(warning(funded), Contains("carry.funding_hours"));
  CHECK_THAT(warning({.session = {.open = "09:00", .close = "17:00"}}), Contains("4 of 4 bars"));
  CHECK_THAT(warning({.costs = {.spread_bps = 9, .spread_column = "x"}}), Contains("gives way"));
}

TEST_CASE("spans are set by date, by share, or by both") {
  const Bars bars = still_bars("2024-01-01T00:00", 24 * 50);
  const Spans dated = must(split_bars(bars, {.train_from = "2024-01-11",
                                             .validation_from = "2024-01-31",
                                             .test_from = "2024-02-05T09:30:00-05:00",
                                             .test_until = "2024-02-10"}));
  CHECK(dated.train == Span{240, 712});
  CHECK(dated.validation == Span{720, 847});
  CHECK(dated.test == Span{855, 960});

  const Spans mixed = must(split_bars(bars, {.validation = 0.1, .test_from = "2024-02-10"}));
  CHECK((mixed.train == Span{kWarmupBars, 824} && mixed.validation == Span{832, 952} &&
         mixed.test == Span{960, 1200}));
  CHECK(must(split_bars(bars, {.test_until = "2024-02-10"})).test == must(split_bars(960)).test);

  const auto refusal = [&](const SplitOptions& split) {
    return message_of(split_bars(bars, split).status());
  };
  for (const char* date : {"02/10/2024", "2024-02-30", "2024-02-10T09:30:00"}) {
    CHECK_THAT(refusal({.test_from = date}), Contains("split.test_from must be a date"));
  }
  CHECK_THAT(refusal({.test_from = "2025-01-01"}),
             Contains("0 for the test") && Contains("2024-02-19T23:00:00Z"));
  CHECK_THAT(refusal({.validation_from = "2024-02-10", .test_from = "2024-02-01"}),
             Contains("in order"));
  CHECK_FALSE(split_bars(1200, {.test_from = "2024-02-10"}).ok());
}

}  // namespace
}  // namespace ml
