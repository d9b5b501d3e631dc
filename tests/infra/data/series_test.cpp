// From rows to bars: checks, symbols, adjustment, resampling and further columns.
#include <sstream>

#include <ml/base/market/data/market_options.hpp>
#include <ml/infra/data/feature_table.hpp>

#include "infra/data/reading.hpp"
#include "support/bar_files.hpp"

namespace ml::test {
namespace {

TEST_CASE_METHOD(Reader, "a bad row is an error with its line, or is dropped on request") {
  const Cases bad = {{"2024-01-04,10,9,12,11,1", "high 9 is below low 12"},
                     {"2024-01-04,10,12,0,11,1", "low 0 is not above 0"},
                     {"2024-01-04,10,12,9,inf,1", "'inf' in column 'close' is not a number"},
                     {"2024-01-04,,12,9,11,1", "column 'open' has no value"},
                     {"2024-01-04,10,12,9,11,-1", "volume -1 is negative"},
                     {"2024-01-04,10,12,9,1", "the row has 5 cells and the table has 6"},
                     {"2024-01-04,10,12,9,11,1,500", "the row has 7 cells"},
                     {"2024-01-04;10;12;9;11;1", "the row has 1 cell "}};
  for (const auto& [row, cause] : bad) {
    const std::string text = concat("Title\r\n", kHeader, kFirst, "\r\n", row, "\n", kSecond);
    CHECK_THAT(refusal(text), Contains("bars.csv:5: " + cause) && Contains("on_bad_row=drop"));
    const BarFile file = must(read(text, dropping));
    CHECK(file.bars == two_bars());
    CHECK(file.dropped == 1);
    CHECK_THAT(warnings(file), Contains("line 5: " + cause));
    CHECK_THAT(refusal(concat(kHeader, row), dropping), Contains("no good row") && Contains(cause));
  }
}

TEST_CASE_METHOD(Reader, "rows without prices and exact repeats are dropped and counted") {
  const BarFile file = must(read(concat(kHeader, kSecond, "2024-01-01,null,NaN,-,,0\n", kFirst,
                                        kSecond, "Source: the exchange\n")));
  CHECK(file.bars == two_bars());
  CHECK(file.dropped == 3);
  CHECK_THAT(warnings(file), Contains("2 rows without prices (first on line 3)") &&
                                 Contains("1 row equal to an earlier one (line 5)") &&
                                 Contains("not in order"));
}

TEST_CASE_METHOD(Reader, "of two different bars for one time, neither is trusted") {
  const std::string text = concat(kHeader, kFirst, kSecond, "2024-01-03,11,13,10.5,12,200\n");
  CHECK_THAT(refusal(text), Contains(":4: line 3 has another bar for 2024-01-03T00:00:00Z"));
  const BarFile file = must(read(text, dropping));
  CHECK(file.bars == Bars{two_bars().front()});
  CHECK(file.dropped == 2);
}

TEST_CASE_METHOD(Reader, "what is assumed for a missing column is said") {
  const BarFile file = must(read("Date,Price\n2024-01-02,7\n"));
  CHECK(file.bars == Bars{{.time_ns = kJanuary2, .open = 7, .high = 7, .low = 7, .close = 7}});
  CHECK_THAT(warnings(file), Contains("no open, high or low") && Contains("no volume"));

  const BarFile ticks = must(read("date,close,tickvol,vol\n2024-01-02,7,30,0\n"));
  CHECK(ticks.bars.at(0).volume == 30);
  CHECK_THAT(warnings(ticks), Contains("ticks"));
  CHECK_THAT(warnings(must(read("date,unix,close\n2024-01-02,1704157200,7\n"))),
             Contains("taken from 'unix', and those in 'date' differ"));
  const Cases hints = {{"Close time,close\n2024-01-02,7\n", "data.stamp=end"},
                       {"date,time (ET),close\n2024-01-02,9:30,7\n", "data.timezone"},
                       {"date,time zone,close\n2024-01-02,EST,7\n", "data.timezone"},
                       {"date,at,price,size\n2024-01-02,9:30,7,1\n", "data.columns.clock"},
                       {"date,close,volume_buy,volume_sma\n2024-01-02,7,1,2\n", "no volume"}};
  for (const auto& [text, hint] : hints) CHECK_THAT(warnings(must(read(text))), Contains(hint));

  const BarFile quotes = must(read("date,close,volume\n2024-01-02,7,-1.0\n2024-01-03,7,-1\n"));
  CHECK(quotes.bars.at(1).volume == 0);
  CHECK_THAT(warnings(quotes), Contains("no volume"));
}

TEST_CASE_METHOD(Reader, "one of several symbols must be chosen") {
  const std::string text = "date,ticker,close\n2024-01-02,B,1\n2024-01-03,A,2\n2024-01-04,B,3\n";
  CHECK_THAT(refusal(text), Contains("several symbols") && Contains("'A', 'B'"));
  CHECK_THAT(refusal(text, {.symbol = "C"}), Contains("no symbol 'C'") && Contains("'A', 'B'"));
  CHECK_THAT(refusal(concat(kHeader, kFirst), {.symbol = "C"}), Contains("no symbol column"));
  const BarFile file = must(read(text, {.symbol = "A"}));
  REQUIRE(file.bars.size() == 1);
  CHECK(file.bars[0].close == 2);
  CHECK(file.dropped == 0);
}

TEST_CASE_METHOD(Reader, "base and quote volume are mended where they are swapped") {
  const BarFile file =
      must(read("date,close,Volume BTC,Volume USD\n2024-01-02,50,2,100\n"
                "2024-01-03,50,150,3\n"));
  CHECK(file.bars.at(0).volume == 2);
  CHECK(file.bars.at(1).volume == 3);
  CHECK_THAT(warnings(file), Contains("1 row with base and quote volume swapped (line 3)"));

  for (const char* row : {"2024-01-02,10,12,9,11,100,1050", "2024-01-02,10,12,9,11,1050,100"}) {
    CHECK(bars(concat("id,open,high,low,close,amount,vol\n", row)).at(0).volume == 100);
  }

  const BarFile chance =
      must(read("date,close,volume,volume_std\n2024-01-02,2,10,5\n"
                "2024-01-03,2,7,7\n2024-01-04,2,9,8\n"));
  CHECK(chance.bars.at(0).volume == 10);
}

TEST_CASE_METHOD(Reader, "symbols side by side are chosen in the same way") {
  for (const char* header : {"Price,Close,Close,Volume,Volume\nTicker,A,C,A,C\nDate,,,,\n",
                             "Ticker,A,C,A,C\nPrice,Close,Close,Volume,Volume\nDate,,,,\n",
                             "Date,Close_A,Close_C,Volume_A,Volume_C\n"}) {
    const std::string text = concat(header, "2024-01-02,1,2,3,4\n");
    CHECK_THAT(refusal(text), Contains("one of 'A', 'C'"));
    CHECK(bars(text, {.symbol = "C"}) == Bars{{kJanuary2, 2, 2, 2, 2, 4}});
  }
  CHECK(bars("date,BidClose,AskClose\n2024-01-02,1,2\n", {.symbol = "ask"}).at(0).close == 2);
}

TEST_CASE_METHOD(Reader, "an adjusted close scales the whole bar, and keeps the value traded") {
  const std::string text =
      "date,open,high,low,close,adj close,volume\n2024-01-02,20,24,18,22,11,50\n"
      "2024-01-03,11,13,10.5,12.5,12.5,200\n";
  CHECK(bars(text) == two_bars());
  CHECK(bars(text, {.adjust = false}).at(0) == Bar{kJanuary2, 20, 24, 18, 22, 50});
  CHECK(bars(text, {.interval = "1w"}) == Bars{{kJanuary2 - kNanosPerDay, 10, 13, 9, 12.5, 300}});
  CHECK_THAT(refusal(text + "2024-01-04,1,1,1,1,-1,1\n"), Contains(":4: the adjusted close '-1'"));
}

TEST_CASE_METHOD(Reader, "trades become bars, in whichever direction the file runs") {
  std::vector<std::string> rows = {"1704153600,10,1", "1704153600,12,2", "1704153659,9,3",
                                   "1704153659,11,4", "1704153780,8,5"};
  const Bars want = {{kJanuary2, 10, 12, 9, 11, 10}, {kJanuary2 + 3 * kMinute, 8, 8, 8, 8, 5}};
  for (int pass = 0; pass < 2; ++pass) {
    const std::string body = absl::StrJoin(rows, "\n");
    CHECK(bars(concat("time,price,qty\n", body)) == want);
    CHECK_THAT(refusal(body), Contains("data.rows"));
    CHECK(bars(body, {.rows = RowKind::kTrades}) == want);
    CHECK(bars(body, {.interval = "5m", .rows = RowKind::kTrades}) ==
          Bars{{kJanuary2, 10, 12, 8, 8, 15}});
    CHECK_THAT(refusal(concat("time,close,amount\n", body)), Contains("data.rows"));
    std::ranges::reverse(rows);
  }
}

TEST_CASE_METHOD(Reader, "a longer bar holds its own period, and nothing later") {
  const Bars hours = bars(bars_csv({.count = 100}));
  const Bars longer = bars(bars_csv({.count = 100}), {.interval = "4h"});
  REQUIRE(longer.size() == 25);
  for (std::size_t at = 0; at < longer.size(); ++at) {
    const auto parts = std::span(hours).subspan(4 * at, 4);
    CHECK(longer[at] == Bar{parts[0].time_ns, parts[0].open,
                            std::ranges::max(parts, {}, &Bar::high).high,
                            std::ranges::min(parts, {}, &Bar::low).low, parts[3].close,
                            parts[0].volume + parts[1].volume + parts[2].volume + parts[3].volume});
  }
  CHECK(times_of(bars(bars_csv({.count = 20}), {.interval = "1d", .timezone = "Asia/Tokyo"})) ==
        "2023-12-31T15:00:00Z 2024-01-01T15:00:00Z");
  CHECK_THAT(refusal(bars_csv(), {.interval = "5m"}), Contains("the bars are 1h apart"));
  CHECK(kind_of(read(kFirst, {.interval = "1M"}).status()) == ErrorKind::kConfiguration);
}

TEST_CASE_METHOD(Reader,
                 "bars that are stamped at their end join the period in which they traded") {
  const std::string text = "time,close\n2024-01-02 0:01,1\n2024-01-02 0:02,2\n2024-01-02 0:03,3\n";
  CHECK(bars(text, {.interval = "2m", .stamp = Stamp::kEnd}) ==
        Bars{{kJanuary2, 1, 2, 1, 2}, {kJanuary2 + 2 * kMinute, 3, 3, 3, 3}});
}

TEST_CASE_METHOD(Reader, "further columns stay with their bars") {
  const std::string text = "date,close,spread,fee\n2024-01-03,2,0.5,2\n2024-01-02,1,0.25,1\n";
  DataOptions options{.extra_columns = {{"spread"}, {"fee", Aggregation::kSum}}};
  CHECK(must(read(text, options)).extra_columns.at(0).values == std::vector{0.25, 0.5});
  options.interval = "1w";
  const BarColumns joined = must(read(text, options)).extra_columns;
  CHECK(joined.at(0).values == std::vector{0.5});
  CHECK(joined.at(1).values == std::vector{3.0});
  CHECK_THAT(refusal(text, {.extra_columns = {{"funding"}}}), Contains("no column 'funding'"));
}

TEST_CASE_METHOD(Reader, "extra features follow the market's, and gaps are filled from the past") {
  const std::string text =
      "date,close,\"=a,b\"\n2024-01-01,1,\n2024-01-02,1,50%\n2024-01-03,1,\n2024-01-04,1,-3\n";
  const DataOptions options{.extra_features = {"=a,b"}};
  const BarFile file = must(read(text, options));
  CHECK(file.dropped == 1);
  const FeatureTable table = must(compute_features(file.bars, {}, file.extra_features));
  REQUIRE(table.width == kMarketFeatures + 1);
  CHECK(
      std::ranges::equal(table.row(2).first(kMarketFeatures), compute_features(file.bars).row(2)));
  CHECK(std::vector{table.row(0).back(), table.row(1).back(), table.row(2).back()} ==
        std::vector{0.5F, 0.5F, -3.0F});

  std::ostringstream csv;
  must(write_features(file, {}, csv));
  CHECK_THAT(csv.str(), Catch::StartsWith("time,return_lag_0,") && Catch::EndsWith(",-3\n") &&
                            Contains(",cusum,\"'=a,b\"\n2024-01-02T00:00:00Z,0,"));
  CHECK_THAT(refusal(text + "2024-01-05,1,high\n", options), Contains(":6: 'high' in column"));
}

}  // namespace
}  // namespace ml::test
