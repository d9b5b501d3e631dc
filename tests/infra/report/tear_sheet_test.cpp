#include <cmath>
#include <string>
#include <vector>

#include <ml/base/statistics/returns.hpp>

#include "infra/report/chart.hpp"
#include "infra/report/tear_sheet.hpp"
#include "support/catch.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

std::vector<std::int64_t> times_from(const std::string& first, int count, std::int64_t step_s) {
  std::vector<std::int64_t> times(count);
  for (int at = 0; at < count; ++at) times[at] = time_of(first) + (at * step_s * kNanosPerSecond);
  return times;
}

TEST_CASE("returns compound within their month and their year") {
  const auto years = report::returns_by_month(std::vector{0.1, 0.1, -0.5, 0.2},
                                              times_from("2023-12-29T00:00", 5, 86'400));
  CHECK(years.at(2023).months[11].value_or(0) == Approx(0.21));
  CHECK(years.at(2024).total == Approx(-0.4));
  CHECK_FALSE(years.at(2024).months[1]);
}

TEST_CASE("a rolling figure is that of its window alone") {
  std::vector<double> returns(300);
  for (int at = 0; at < 200; ++at) returns[at] = 0.01 * Random(1, Stream::kUser).normal(at, 0);
  const report::RollingFigures rolling = report::rolling_figures(returns, 50, 252);
  REQUIRE(rolling.sharpe.size() == 251);
  for (const int first : {0, 77, 190}) {
    const ReturnStatistics own = summarize_returns(std::span(returns).subspan(first, 50), 252);
    CHECK(rolling.sharpe[first] == Approx(own.sharpe.value_or(0)));
    CHECK(rolling.volatility[first] == Approx(own.deviation * std::sqrt(252)));
  }
  CHECK(std::isnan(rolling.sharpe.back()));
}

TEST_CASE("a drawdown lasts from one peak to the next, and the deepest comes first") {
  const auto found = report::drawdowns_of(std::vector{0.1, -0.1, 0.25, 0.0, -0.5, -0.5, 1.0});
  REQUIRE(found.size() == 2);
  CHECK(found[0].depth == Approx(-0.75));
  CHECK(std::vector{found[0].peak, found[0].trough, found[1].peak, found[1].trough} ==
        std::vector<std::size_t>{4, 6, 1, 2});
  CHECK_FALSE(found[0].recovery);
  CHECK(found[1].recovery == 3);
}

TEST_CASE(
    "a position is held until it is closed or changes sides, and forced orders have no fill rate") {
  InstrumentRecord own;
  for (const double position : {0, 1, 3, 2, -1, -1, 0, 5})
    own.rows.push_back({.position = position});
  const report::HoldingTimes times = report::holding_times(std::vector{own, own});
  CHECK(times.longs == std::vector<std::int64_t>{1, 1, 3, 3});
  CHECK(times.shorts == std::vector<std::int64_t>{2, 2});

  const report::FillCounts market = report::fill_counts(
      std::vector<OrderRecord>{{.units = -2, .filled = -2},
                               {.units = 2, .filled = 1},
                               {.units = 2},
                               {.units = 1, .filled = 1, .liquidation = Liquidation::kRuin}})[0];
  CHECK(std::vector{market.orders, market.whole, market.partial} ==
        std::vector<std::int64_t>{3, 1, 1});
}

TEST_CASE("date ticks fall on round dates") {
  const auto labels = [](const std::vector<std::int64_t>& times) {
    std::string all;
    for (const report::Tick& tick : report::date_ticks(times))
      all += concat(tick.value, ":", tick.label, " ");
    return all;
  };
  CHECK(labels(times_from("2019-12-30T00:00", 1100, 86'400)) ==
        "2:2020 368:2021 733:2022 1098:2023 ");
  CHECK(labels(times_from("2024-01-30T00:00", 100, 86'400)) ==
        "2:Feb 2024 31:Mar 2024 62:Apr 2024 92:May 2024 ");
  CHECK(labels(times_from("2024-01-03T00:00", 21, 86'400)) ==
        "5:2024-01-08 12:2024-01-15 19:2024-01-22 ");
  CHECK(labels(times_from("2024-01-03T09:40", 240, 60)) ==
        "20:10:00 80:11:00 140:12:00 200:13:00 ");
}

}  // namespace
}  // namespace ml::test
