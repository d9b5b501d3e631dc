#include <cmath>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/spans.hpp>
#include <ml/base/market/features/features.hpp>

#include "support/catch.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using Catch::Contains;
using test::must;

constexpr std::int64_t kMinute = 60 * kNanosPerSecond;

// From a Monday on, `per_day` bars on each of the first `days_a_week` days of every week.
Bars calendar(int days, int days_a_week, int per_day, int minutes) {
  Bars bars;
  for (int day = 0; day < days; ++day) {
    for (int i = 0; i < per_day && day % 7 < days_a_week; ++i) {
      bars.push_back({.time_ns = (day * kNanosPerDay) + (kMinute * i * minutes)});
    }
  }
  return bars;
}

TEST_CASE("an impossible bar is named with its numbers") {
  CHECK_FALSE(why_impossible({0, 5, 5, 5, 5, 0}));
  CHECK(why_impossible({0, 102, 101.2, 103.5, 102, 1}) == "high 101.2 is below low 103.5");
  CHECK(why_impossible({0, 7, 6, 4, 5, 1}) == "open 7 is above high 6");
  CHECK(why_impossible({0, 5, 6, 4, 3, 1}) == "close 3 is below low 4");
  CHECK(why_impossible({0, 5, 6, 0, 5, 1}) == "low 0 is not above 0");
  CHECK(why_impossible({0, 5, 6, 4, NAN, 1}) == "close is not a finite number");
  CHECK(why_impossible({0, 5, 6, 4, 5, -1}) == "volume -1 is negative");
}

TEST_CASE("times are written one way") {
  CHECK(format_time(1'735'689'600 * kNanosPerSecond) == "2025-01-01T00:00:00Z");
  CHECK(format_time(-kNanosPerSecond / 4) == "1969-12-31T23:59:59.75Z");
}

TEST_CASE("the periods in a year follow the hours that the bars trade") {
  CHECK(typical_interval_s(calendar(30, 5, 26, 15)) == 900);
  for (const int days : {3, 10, 30, 730}) {
    CHECK(periods_per_year(calendar(days, 5, 26, 15)) == Approx(6552).epsilon(0.04));
    CHECK(periods_per_year(calendar(days, 7, 24, 60)) == Approx(8766));
  }
  CHECK(periods_per_year(calendar(730, 5, 1, 0)) == Approx(261).epsilon(0.01));
  CHECK(periods_per_year(calendar(1, 7, 1, 0)) == 0);
}

TEST_CASE("spans follow one another in time, after the warm-up and with gaps") {
  const Spans spans = must(split_bars(1000, {.validation = 0.2, .test = 0.1, .gap = 5}));
  CHECK(spans.train == Span{kWarmupBars, 690});
  CHECK(spans.validation == Span{695, 895});
  CHECK(spans.test == Span{900, 1000});
}

TEST_CASE("too few bars and too large shares are refused, with what would do") {
  const Status few = split_bars(100).status();
  CHECK(kind_of(few) == ErrorKind::kData);
  CHECK_THAT(message_of(few), Contains("100 bars") && Contains("at least 160"));
  CHECK(split_bars(160).ok());
  CHECK_FALSE(split_bars(159).ok());
  CHECK(kind_of(whole_span(0).status()) == ErrorKind::kData);

  const Status greedy = split_bars(1000, {.validation = 0.5, .test = 0.5}).status();
  CHECK(kind_of(greedy) == ErrorKind::kConfiguration);
  CHECK_THAT(message_of(greedy), Contains("split.test"));
}

}  // namespace
}  // namespace ml
