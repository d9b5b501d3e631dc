#include <fstream>

#include <absl/strings/str_split.h>

#include <ml/infra/data/inspect.hpp>

#include "infra/data/reading.hpp"
#include "support/bar_files.hpp"

namespace ml::test {
namespace {

struct Inspector : Reader {
  // Its last column is noise, or the next close.
  std::string warnings_for(const Bars& series, bool leaks = false) const {
    std::string text = "time,open,high,low,close,volume,signal\n";
    for (std::size_t at = 0; at + 1 < series.size(); ++at) {
      const Bar& bar = series[at];
      text += concat(bar.time_ns, ",", bar.open, ",", bar.high, ",", bar.low, ",", bar.close, ",",
                     bar.volume, ",", leaks ? series[at + 1].close : bar.volume, "\n");
    }
    return warnings(must(inspect(dir.write("bars.csv", text))));
  }

  Bars walk = bars(bars_csv({.count = 500}));
};

TEST_CASE_METHOD(Inspector, "inspect reports bad rows and counts them among the file's own bars") {
  const Inspection found =
      must(inspect(dir.write("bars.csv", concat(kHeader, "2024-01-01,1,1,0,1,1\n", kFirst, kFirst,
                                                kSecond, "x,1,1,1,1,1\n"))));
  CHECK(found.extent.bars == 3);
  CHECK(found.extent.first_close == 1);
  CHECK(found.extent.last_ns == kJanuary2 + kNanosPerDay);
  CHECK(found.interval_s == 86'400);
  CHECK(found.bad_rows == 2);
  CHECK(found.dropped == 3);
  CHECK_THAT(to_text(found),
             Contains("time 'date', open 'open'") && Contains("low 0 is not above 0"));
}

TEST_CASE_METHOD(Inspector, "times may lie further apart than nanoseconds can count") {
  const auto file = dir.write("bars.csv", "date,close\n1701-01-01,1\n2199-01-01,1\n2199-01-02,1\n");
  CHECK_THAT(warnings(must(inspect(file))), Contains("in 1 gap") && Contains("after 1701-01-01"));
  const auto two = dir.write("two.csv", "date,close\n1701-01-01,1\n2199-01-01,1\n");
  const Bars ends = must(read_bars(two, {.stamp = Stamp::kEnd}));
  CHECK(ends.front().time_ns < ends.back().time_ns);
}

TEST_CASE_METHOD(Inspector, "inspect warns of what is suspicious, and of nothing else") {
  CHECK(warnings_for(walk).empty());
  CHECK_THAT(warnings_for(walk, true),
             Contains("'signal' may look ahead") && Contains("with the next return"));
  SECTION("a gap") {
    walk.erase(walk.begin() + 100, walk.begin() + 105);
    CHECK_THAT(warnings_for(walk), Contains("1 gap") && Contains("6h, after 2024-01-05T03:00:00Z"));
  }
  SECTION("a split") {
    for (Bar& bar : std::span(walk).first(24)) {
      for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close}) *price *= 4;
    }
    CHECK_THAT(warnings_for(walk),
               Contains("1 jump like a split or a change of unit; at 2024-01-02T00:00:00Z"));
  }
  SECTION("a spike") {
    walk[30].low /= 4;
    CHECK_THAT(warnings_for(walk), Contains("1 spike like a misprint; the bar at 2024-01-02T06"));
  }
  SECTION("a filler") {
    const double close = walk[23].close;
    walk[24] = {walk[24].time_ns, close, close, close, close, 0};
    CHECK_THAT(warnings_for(walk), Contains("filler") && Contains("1, the first at 2024-01-02"));
  }
  SECTION("nights, across which the open repeats the close") {
    for (std::int64_t at = 0; at < std::ssize(walk); ++at) {
      walk[at].time_ns = kJanuary2 + (at / 30) * kNanosPerDay + (1 + at % 30) * kMinute;
    }
    CHECK_THAT(warnings_for(walk), Contains("after 16 of the market's 16 breaks") &&
                                       Contains("data.stamp=end") && !Contains("gap"));
  }
}

TEST_CASE("every real file is read as expected", "[data]") {
  std::ifstream expected(data_file("expected.tsv"));
  int files = 0;
  std::string line;
  for (std::getline(expected, line); std::getline(expected, line); ++files) {
    const std::vector<std::string> want = absl::StrSplit(line, '\t');
    CAPTURE(want.at(0));
    const Result<Inspection> found = inspect(data_file(want[0]), {.symbol = want.at(1)});
    if (!ML_ARROW && message_of(found.status()).find("no Arrow") != std::string::npos) continue;
    const Extent extent = must(found).extent;
    CHECK(extent.bars == std::stol(want.at(2)));
    if (extent.bars == 0) continue;
    CHECK(format_time(extent.first_ns) == want.at(3));
    CHECK(format_time(extent.last_ns) == want.at(4));
    CHECK(extent.first_close == std::stod(want.at(5)));
    CHECK(extent.last_close == std::stod(want.at(6)));
    const Bars bars = must(read_bars(data_file(want[0]), {want[1], OnBadRow::kDrop}));
    CHECK(std::ssize(bars) == extent.bars - found->bad_rows);
  }
  CHECK(files > 0);
}

TEST_CASE("the swapped volumes of the hourly Bitcoin file are mended", "[data]") {
  const BarFile file = must(read_bar_file(data_file("series/BTC_USD-Hourly.csv")));
  REQUIRE(file.warnings.size() == 1);
  CHECK_THAT(file.warnings[0], Contains("mended 20143 rows"));
  CHECK(std::ranges::max(file.bars, {}, &Bar::volume).volume < 100'000);
}

}  // namespace
}  // namespace ml::test
