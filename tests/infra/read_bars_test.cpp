#include <filesystem>
#include <fstream>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <catch2/catch.hpp>
#include <rapidcheck.h>

#include <ml/infra/data/read_bars.hpp>

#include "support/files.hpp"
#include "support/results.hpp"

namespace ml {

// Catch2 shows bars through this when a check fails.
// NOLINTNEXTLINE(misc-use-anonymous-namespace): only found by ADL in the namespace of Bar
static std::ostream& operator<<(std::ostream& out, const Bar& bar) {
  return out << format_time(bar.time_ns) << ' ' << bar.open << ' ' << bar.high << ' ' << bar.low
             << ' ' << bar.close << ' ' << bar.volume;
}

namespace {

using Catch::Contains;
using test::must;
using Cases = std::vector<std::pair<std::string, std::string>>;

constexpr std::int64_t kJanuary2 = 1'704'153'600 * kNanosPerSecond;  // of 2024
constexpr std::string_view kHeader = "date,open,high,low,close,volume\n";
constexpr std::string_view kFirst = "2024-01-02,10,12,9,11,100\n";
constexpr std::string_view kSecond = "2024-01-03,11,13,10.5,12.5,200\n";

Bars two_bars() {
  return {{.time_ns = kJanuary2, .open = 10, .high = 12, .low = 9, .close = 11, .volume = 100},
          {.time_ns = kJanuary2 + kNanosPerDay,
           .open = 11,
           .high = 13,
           .low = 10.5,
           .close = 12.5,
           .volume = 200}};
}

std::string warnings(const BarFile& file) { return absl::StrJoin(file.warnings, "\n"); }

struct Reader {
  Result<BarFile> read(std::string_view text, const DataOptions& options = {}) const {
    return read_bar_file(dir.write("bars.csv", text), options);
  }
  std::string refusal(std::string_view text, const DataOptions& options = {}) const {
    const Status status = read(text, options).status();
    CHECK(kind_of(status) == ErrorKind::kData);
    return message_of(status);
  }

  test::TempDir dir;
  DataOptions dropping{.on_bad_row = OnBadRow::kDrop};
};

TEST_CASE_METHOD(Reader, "the same bars are read however they were saved") {
  const std::string text = GENERATE(values<std::string>({
      concat(kHeader, kFirst, kSecond),
      concat(kHeader, kSecond, kFirst),
      concat("\xEF\xBB\xBF", kHeader, "\n,,,,,\n", kFirst, " \n", kHeader, kSecond, "\n"),
      concat("\"Prices, daily\nSymbol,X\nDate,2024-02-01\n\n", kHeader, kFirst, kSecond),
      "Close;VOLUME;Low;High;Open;Time\r\n11;100;9;12;10;1704153600\r\n"
      "12.5;2e2;10.5;13;11;1704240000000",
      "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<VOL>\r2024.01.02\t0:"
      "00\t10\t12\t9\t11\t100\r"
      "20240103\t000000\t11\t13\t10.5\t12.5\t200\r",
      ", \"Open\" , High,Low,Close,Adj Close,Volume,Note,\n"
      "\"2024-01-02\", 10 ,12,9,\"11\",5,100,\"a, "
      "\"\"b\"\"\nc\",\n2024-01-03,11,13,10.5,12.5,6,200,,\n",
  }));
  CAPTURE(text);
  const BarFile file = must(read(text));
  CHECK(file.bars == two_bars());
  CHECK(file.dropped == 0);
  CHECK(warnings(file).empty());
}

TEST_CASE_METHOD(Reader, "times are read as ISO or as epochs, and nothing is guessed") {
  const Cases known = {{"2024-02-29", "2024-02-29T00:00:00Z"},
                       {"1927/12/30 9:30", "1927-12-30T09:30:00Z"},
                       {"2024-01-02T03:04:05.123456789Z", "2024-01-02T03:04:05.123456789Z"},
                       {"2024-01-02 00:00:00+01:00", "2024-01-01T23:00:00Z"},
                       {"2024-01-02 20:00:00 -0530", "2024-01-03T01:30:00Z"},
                       {"2024-01-02 08:00:00.000 GMT+0800", "2024-01-02T00:00:00Z"},
                       {"20240102", "2024-01-02T00:00:00Z"},
                       {"946684800.25", "2000-01-01T00:00:00.25Z"},
                       {"1704153600001", "2024-01-02T00:00:00.001Z"},
                       {"1704153600000001", "2024-01-02T00:00:00.000001Z"},
                       {"1704153600000000001", "2024-01-02T00:00:00.000000001Z"}};
  for (const auto& [cell, time] : known) {
    CHECK(format_time(must(read("time,close\n" + cell + ",1")).bars.at(0).time_ns) == time);
  }
  for (const std::string cell :
       {"2023-02-29", "2024-13-01", "2024-01-02 24:00", "2024-01-02 9:30 PM",
        "2024-01-02 09:30 EST", "9999-01-01", "45293", "1.70415E+12", "20240102093000",
        "99999999999999999999", "x"}) {
    CHECK_THAT(refusal("time,close\n" + cell + ",1"), Contains(":2: the time '" + cell + "'"));
  }
}

TEST_CASE_METHOD(Reader, "a bad row is an error with its line, or is dropped on request") {
  const Cases bad = {{"2024-01-04,10,9,12,11,1", "high 9 is below low 12"},
                     {"2024-01-04,10,12,0,11,1", "low 0 is not above 0"},
                     {"2024-01-04,10,12,9,inf,1", "'inf' in column 'close' is not a plain number"},
                     {"2024-01-04,,12,9,11,1", "column 'open' has no value"},
                     {"2024-01-04,10,12,9,11,-1", "volume -1 is negative"},
                     {"2024-01-04,10,12,9,1", "the row has 5 cells and the header has 6"},
                     {"2024-01-04,10,12,9,11,1,500", "the row has 7 cells"},
                     {"2024-01-04;10;12;9;11;1", "the row has 1 cells"}};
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

TEST_CASE_METHOD(Reader, "further columns stay with their bars") {
  const std::string text = "date,close,spread\n2024-01-03,2,0.5\n2024-01-02,1,0.25\n";
  const BarFile file = must(read(text, {.extra_columns = {{"spread"}}}));
  CHECK(file.extra_columns.at(0).values == std::vector{0.25, 0.5});
  CHECK_THAT(refusal(text, {.extra_columns = {{"funding"}}}), Contains("no column 'funding'"));
}

TEST_CASE_METHOD(Reader, "base and quote volume are mended where they are swapped") {
  const BarFile file =
      must(read("date,close,Volume BTC,Volume USD\n2024-01-02,50,2,100\n"
                "2024-01-03,50,150,3\n"));
  CHECK(file.bars.at(0).volume == 2);
  CHECK(file.bars.at(1).volume == 3);
  CHECK_THAT(warnings(file), Contains("1 row with base and quote volume swapped (line 3)"));

  const BarFile chance =
      must(read("date,close,volume,volume_avg\n2024-01-02,2,10,5\n"
                "2024-01-03,2,7,7\n2024-01-04,2,9,8\n"));
  CHECK(chance.bars.at(0).volume == 10);
}

TEST_CASE_METHOD(Reader, "a file that is not understood is refused with the cause") {
  const Cases refused = {
      {"", "is empty"},
      {"\xEF\xBB\xBF\r\n", "is empty"},
      {std::string(kHeader), "no rows"},
      {concat(kHeader, "2024-01-02,,,,,\n"), "no row has prices"},
      {"\x1F\x8B\x08", "gzip"},
      {"\xFF\xFEt", "UTF-16"},
      {std::string("t\0i\0", 4), "binary"},
      {R"({"close": 1})", "JSON"},
      {concat(kFirst, kHeader, kSecond), ":1: there is no header"},
      {"date,value\n2024-01-02,1\n", "no close column among 'date', 'value'"},
      {"when,close\n2024-01-02,1\n", "no time column"},
      {"date,open,close\n2024-01-02,1,1\n", "no high column"},
      {"date,close,Close\n2024-01-02,1,2\n", "several columns are named 'close'"},
      {concat(kHeader, kFirst, "date,close,high,low,open,volume\n", kSecond), ":3: this header"},
      {"date,close\n2024-01-02,1\n01/03/2024,1\n", ":3: the date '01/03/2024'"},
      {"date,close\n202401020930,1\n", "could be an epoch or a date"},
      {"date;close\n2024-01-02;26\n2024-01-03;26,58\n", ":3: the number '26,58'"},
      {"date,close\n2024-01-02,999\n2024-01-03,\"1,001\"\n", ":3: the number '1,001'"},
      {"date;close;change\n2024-01-02;100.923;-1,04%\n", "may mark thousands"},
      {concat(kHeader, "\"", kFirst, kSecond), ":2: a quote is never closed"},
      {concat(kHeader, kFirst, std::string(70'000, '1')), ":3: the row is over the limit"}};
  for (const auto& [text, cause] : refused) CHECK_THAT(refusal(text, dropping), Contains(cause));

  CHECK_THAT(message_of(read_bars(dir.path() / "none.csv").status()), Contains("no such file"));
  CHECK_THAT(message_of(read_bars(dir.path()).status()), Contains("is a folder"));
  const std::filesystem::path huge = dir.write("huge.csv", "");
  std::filesystem::resize_file(huge, (1U << 30U) + 1);
  CHECK_THAT(message_of(read_bars(huge).status()), Contains("larger than the limit"));
}

TEST_CASE_METHOD(Reader, "a damaged file gives possible bars in order, or an error about data") {
  CHECK(rc::check([&] {
    std::string text = concat(kHeader, kFirst, kSecond);
    for (int edit = 0; edit < 3; ++edit) {
      const auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, text.size()));
      text[at] = *rc::gen::elementOf(std::string("\",;\n\r -.:09e\xFF"));
    }
    const Result<BarFile> file = read(text, dropping);
    RC_ASSERT(file.ok() || kind_of(file.status()) == ErrorKind::kData);
    if (!file.ok()) return;
    RC_ASSERT(std::ranges::none_of(file->bars,
                                   [](const Bar& bar) { return why_impossible(bar).has_value(); }));
    RC_ASSERT(std::ranges::is_sorted(file->bars, {}, &Bar::time_ns));
  }));
}

TEST_CASE("every real file is read as expected or refused", "[data]") {
  std::ifstream expected(test::data_file("expected.tsv"));
  std::vector<std::string> understood;
  std::string line;
  std::getline(expected, line);
  while (std::getline(expected, line)) {
    const std::vector<std::string> want = absl::StrSplit(line, '\t');
    CAPTURE(want.at(0));
    const Result<Bars> bars = read_bars(test::data_file(want[0]), {.symbol = want.at(1)});
    if (!bars.ok()) {
      CHECK(kind_of(bars.status()) == ErrorKind::kData);
      continue;
    }
    understood.push_back(want[0]);
    CHECK(bars->size() == std::stoul(want.at(2)));
    CHECK(format_time(bars->front().time_ns) == want.at(3));
    CHECK(format_time(bars->back().time_ns) == want.at(4));
    CHECK(bars->front().close == std::stod(want.at(5)));
    CHECK(bars->back().close == std::stod(want.at(6)));
  }
  CHECK_THAT(understood, Contains(std::vector<std::string>{
                             "series/BTC_USD-Hourly.csv", "series/sp500-2000.csv",
                             "exports/yfinance_history_tz.csv", "exports/mt5_tabs.csv",
                             "exports/stooq_bulk.txt", "exports/coinmarketcap_semicolon.csv"}));
}

TEST_CASE("the swapped volumes of the hourly Bitcoin file are mended", "[data]") {
  const BarFile file = must(read_bar_file(test::data_file("series/BTC_USD-Hourly.csv")));
  REQUIRE(file.warnings.size() == 1);
  CHECK_THAT(file.warnings[0], Contains("mended 20143 rows"));
  CHECK(std::ranges::max(file.bars, {}, &Bar::volume).volume < 100'000);
}

}  // namespace
}  // namespace ml
