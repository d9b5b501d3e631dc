// Text, headers, times and numbers.
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <rapidcheck.h>

#include <ml/base/random.hpp>

#include "infra/data/reading.hpp"

namespace ml::test {
namespace {

TEST_CASE_METHOD(Reader, "the same bars are read however they were saved") {
  const std::string text = GENERATE(values<std::string>({
      concat(kHeader, kFirst, kSecond),
      concat(kHeader, kSecond, kFirst),
      concat(kFirst, kSecond),
      concat("\xEF\xBB\xBF", kHeader, "\n,,,,,\n", kFirst, " \n", kHeader, kSecond, "\n"),
      concat("\"Prices, daily\nSymbol,X\nDate,2024-02-01\n\n", kHeader, kFirst, kSecond),
      concat("Daily prices, from 2024-01-01\n", kFirst, kSecond),
      "Close;VOLUME;Low;High;Open;Time\r\n11;100;9;12;10;1704153600\r\n"
      "12.5;2e2;10.5;13;11;1704240000000",
      "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<VOL>\r"
      "2024.01.02\t0:00\t10\t12\t9\t11\t100\r20240103\t000000\t11\t13\t10.5\t12.5\t200\r",
      ", \"Open\" , High,Low,Close,Adj Close,Volume,Note,\n\"2024-01-02\", 10 ,12,9,\"11\",11,100,"
      "\"a, \"\"b\"\"\nc\",\n2024-01-03,11,13,10.5,12.5,12.5,200,,\n",
      "date   open high  low close volume\n2024-01-02 10 12 9 11 100\n"
      "2024-01-03 11 13 10.5 12.5 200\n",
      "Price,Close,High,Low,Open,Volume\nTicker,X,X,X,X,X\nDate,,,,,\n"
      "2024-01-02,11,12,9,10,100\n2024-01-03,12.5,13,10.5,11,200\n",
      "Index,X.Open,X.High,X.Low,X.Close,X.Volume\n" + concat(kFirst, kSecond),
      "Time (UTC),Open (USD),High (USD),Low (USD),Close (USD),Vol.\n" + concat(kFirst, kSecond),
      "date,open,high,low,close,volume,Close\n2024-01-02,10,12,9,11,100,11\n"
      "2024-01-03,11,13,10.5,12.5,200,12.5\n",
      "sep=;\nDatum;Er\xF6"
      "ffnung;Hoch;Tief;Schluss;Volumen\n2. Jan. 2024;10 \x80;12 \x80;9 \x80;11 \x80;0,1K\n"
      "3. Jan. 2024;11 \x80;13 \x80;10,5 \x80;12,5 \x80;0,2K\n",
      "Fecha,Apertura,Máximo,Mínimo,Último,Vol.\n" + concat(kFirst, kSecond),
      "Date,Ouverture,+ Haut,+ Bas,Clôture,Volume\n" + concat(kFirst, kSecond),
      R"("X.Open" "X.High" "X.Low" "X.Close" "X.Volume"
"2024-01-02" 10 12 9 11 100
"2024-01-03" 11 13 10.5 12.5 200)",
      "<TICKER>,<PER>,<DTYYYYMMDD>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>\n"
      "X,D,20240102,000000,10,12,9,11,100\nX,D,20240103,000000,11,13,10.5,12.5,200\n",
      "Datum;Erster;Hoch;Tief;Schlusskurs;Stuecke;Volumen\n2024-01-02;10;12;9;11;100;1.100\n"
      "2024-01-03;11;13;10,5;12,5;200;2.500\n",
      "Date,Open,High,Low,Prev.Close,Settle,Number of Shares\n2024-01-02,10,12,9,10,11,100\n"
      "2024-01-03,11,13,10.5,11,12.5,200\n",
      concat("1704153600,", kFirst, "1704240000,", kSecond),
      "1704240000,10.5,13,11,12.5,200\n1704153600,9,12,10,11,100\n",
      "X,2024.01.02,00:00,10,12,9,11,100,0\nX,2024.01.03,00:00,11,13,10.5,12.5,200,0\n",
  }));
  CAPTURE(text);
  const BarFile file = must(read(text));
  CHECK(file.bars == two_bars());
  CHECK(file.dropped == 0);
  CHECK(warnings(file).empty());
}

TEST_CASE_METHOD(Reader, "UTF-16 and UTF-32 are read in either byte order") {
  const auto [width, big_endian, mark] =
      GENERATE(table<int, bool, std::string>({{2, false, "\xFF\xFE"},
                                              {2, true, "\xFE\xFF"},
                                              {2, false, ""},
                                              {2, true, ""},
                                              {4, false, std::string("\xFF\xFE\0\0", 4)}}));
  std::string bytes = mark;
  for (const char letter : concat(kHeader, kFirst, kSecond)) {
    bytes.append(width, '\0');
    bytes[bytes.size() - (big_endian ? 1 : width)] = letter;
  }
  CHECK(bars(bytes) == two_bars());
  if (!mark.empty()) CHECK_THAT(refusal(bytes.substr(0, bytes.size() - 1)), Contains("not valid"));
}

TEST_CASE_METHOD(Reader, "other encodings are detected, or named") {
  const std::string french =
      concat("Date,Ouverture,+ Haut,+ Bas,Cl\xF4ture,Volume\n", kFirst, kSecond);
  CHECK(bars(french) == two_bars());
  for (const char* name : {"McDonald\x92s", "Ita\xFA", "M\xE6rsk"}) {
    std::string text = "name,date,close\n";
    for (int day = 10; day < 30; ++day) text += concat(name, ",2024-01-", day, ",", day, ".5\n");
    CHECK(bars(text).size() == 20);
  }
  const std::string shift_jis =
      "\x93\xFA\x95\x74,\x8F\x49\x92\x6C,\x8E\x6E\x92\x6C,\x8D\x82\x92\x6C,\x88\xC0\x92\x6C\n2024-"
      "01-02,11,10,12,9\n";
  CHECK(bars(shift_jis, {.encoding = "Shift-JIS"}) == Bars{{kJanuary2, 10, 12, 9, 11, 0}});
  CHECK_THAT(refusal(french, {.encoding = "UTF-8"}), Contains("data.encoding"));
  CHECK_THAT(message_of(read(french, {.encoding = "Morse"}).status()),
             Contains("'Morse' is unknown"));
}

TEST_CASE_METHOD(Reader, "a doubled quote in a quoted cell is one") {
  const BarFile file = must(read(R"(date,name,close,"the ""x""")"
                                 "\n"
                                 R"(2024-01-02,"A ""B""",7,1)",
                                 {.symbol = R"(A "B")", .extra_features = {R"(the "x")"}}));
  CHECK(file.extra_features.at(0).values == std::vector{1.0});
}

TEST_CASE_METHOD(Reader,
                 "a zone's old name is found where the distribution has left its file out") {
  std::filesystem::copy_file("/usr/share/zoneinfo/America/New_York", dir.path() / "Kept");
  dir.write("tzdata.zi", "# version\nL Kept Old/Eastern\n");
  setenv("TZDIR", dir.path().c_str(), 1);
  const Result<BarFile> file =
      read("time,close\n2024-01-02 09:30,7\n", {.timezone = "Old/Eastern"});
  unsetenv("TZDIR");
  CHECK(times_of(must(file).bars) == "2024-01-02T14:30:00Z");
}

TEST_CASE_METHOD(Reader, "a time that has one meaning is read, and no other is guessed") {
  const Cases known = {
      {"2024-02-29", "2024-02-29T00:00:00Z"},
      {"2024-02", "2024-02-01T00:00:00Z"},
      {"2024Q3", "2024-07-01T00:00:00Z"},
      {"2024-01-01/2024-01-07", "2024-01-01T00:00:00Z"},
      {"1927/12/30 9:30", "1927-12-30T09:30:00Z"},
      {"2024-01-02T03:04:05.123456789Z", "2024-01-02T03:04:05.123456789Z"},
      {"2024-01-02 00:00:00+01:00", "2024-01-01T23:00:00Z"},
      {"2024-01-02 20:00:00 -0530", "2024-01-03T01:30:00Z"},
      {"2024-01-02 08:00:00.000 GMT+0800", "2024-01-02T00:00:00Z"},
      {"20240702 09:30:00 America/New_York", "2024-07-02T13:30:00Z"},
      {"2024-01-02 9:30 PM", "2024-01-02T21:30:00Z"},
      {"2024-01-02 12-AM", "2024-01-02T00:00:00Z"},
      {"2024-01-02 12-PM", "2024-01-02T12:00:00Z"},
      {"Tue, 02 Jan 2024 09:30:00 GMT", "2024-01-02T09:30:00Z"},
      {"Tue Jan 02 2024 09:15:00 GMT+0530 (India Standard Time)", "2024-01-02T03:45:00Z"},
      {"2024-01-02T01:00+01:00[Europe/Paris]", "2024-01-02T00:00:00Z"},
      {"2024-01-02 09:30:00 -0500 EST", "2024-01-02T14:30:00Z"},
      {"20240102-09:30:00", "2024-01-02T09:30:00Z"},
      {"2024年1月2日", "2024-01-02T00:00:00Z"},
      {"2024. 01. 02. 9:30", "2024-01-02T09:30:00Z"},
      {"March 4, 2024", "2024-03-04T00:00:00Z"},
      {"04-juil-99", "1999-07-04T00:00:00Z"},
      {"1/31/2024", "2024-01-31T00:00:00Z"},
      {"31.01.2024 22:00", "2024-01-31T22:00:00Z"},
      {"03/03/2024", "2024-03-03T00:00:00Z"},
      {"20240102", "2024-01-02T00:00:00Z"},
      {"20240102093000", "2024-01-02T09:30:00Z"},
      {"946684800.25", "2000-01-01T00:00:00.25Z"},
      {"1,704,153,600,000", "2024-01-02T00:00:00Z"},
      {"1704153600001", "2024-01-02T00:00:00.001Z"},
      {"1704153600000001", "2024-01-02T00:00:00.000001Z"},
      {"1704153600000000001", "2024-01-02T00:00:00.000000001Z"}};
  for (const auto& [cell, time] : known) {
    CHECK(times_of(bars(concat("time;close\n", cell, ";1"))) == time);
  }
  for (const std::string cell : {"2023-02-29", "2024-13-01", "2024-01-02 24:00", "9999-01-01",
                                 "2024-01-02 13:30 PM", "45293", "1.70415E+12", "x"}) {
    CHECK_THAT(refusal(concat("time,close\n", cell, ",1")),
               Contains(concat(":2: the time '", cell, "'")));
  }
  CHECK(times_of(bars("time,close\n20240102 0930+01:30,1\n20240102 0930+01:00,1")) ==
        "2024-01-02T08:00:00Z 2024-01-02T08:30:00Z");
  CHECK_THAT(refusal("time,close\n2024-01-02 9:59,1\n2024-01-02 9:60,1"), Contains(":3: the time"));
  CHECK_THAT(refusal("time,close\n2024-01-02 09:30 EST,1"), Contains("data.timezone"));
  CHECK_THAT(refusal("time,close\n45293.5,1"), Contains("excel"));
  CHECK(times_of(bars("time,close\n45293.5,1", {.time_format = TimeFormat::kSpreadsheet})) ==
        "2024-01-02T12:00:00Z");
  CHECK(times_of(bars("time,close\n-86400000,1", {.time_format = TimeFormat::kEpochMillis})) ==
        "1969-12-31T00:00:00Z");
  CHECK(times_of(bars("date,time,close\n20240102,93000,1\n20240103,0,1")) ==
        "2024-01-02T09:30:00Z 2024-01-03T00:00:00Z");
  CHECK(times_of(bars("date,time,close\n20240102,930,1")) == "2024-01-02T09:30:00Z");
  CHECK(times_of(bars("date,time,close\n20240102,93000250,1\n20240102,100000000,1")) ==
        "2024-01-02T09:30:00.25Z 2024-01-02T10:00:00Z");
  CHECK(times_of(bars("date,hour,close\n2024-01-02,9,1")) == "2024-01-02T09:00:00Z");
}

TEST_CASE_METHOD(Reader, "the order of day and month is settled over the whole file") {
  const auto first_time = [&](const std::string& dates, TimeFormat format = TimeFormat::kAuto) {
    const std::string rows = absl::StrReplaceAll(dates, {{"|", ",1\n"}});
    const Result<BarFile> file = read(concat("date,close\n", rows), {.time_format = format});
    return file.ok() ? format_time(file->bars[0].time_ns) : message_of(file.status());
  };
  CHECK(first_time("01/02/2024|13/02/2024|") == "2024-02-01T00:00:00Z");
  CHECK(first_time("11/01/2024|12/01/2024|01/02/2024|02/02/2024|") == "2024-01-11T00:00:00Z");
  CHECK(first_time("11/01/2023|12/01/2023|01/01/2024|02/01/2024|") == "2023-11-01T00:00:00Z");
  CHECK(first_time("30-01-08|31-01-08|01-02-08|") == "2008-01-30T00:00:00Z");
  CHECK(first_time("240130|240131|240201|") == "2024-01-30T00:00:00Z");
  CHECK(first_time("202401020930|202401020931|") == "2024-01-02T09:30:00Z");
  CHECK_THAT(first_time("202401020930|"), Contains("could be an epoch or a date"));
  CHECK_THAT(first_time("01/02/2024|01/03/2024|"),
             Contains(":2: the date '01/02/2024' could be day first or month first") &&
                 Contains("data.time_format to dmy or mdy"));
  CHECK(first_time("01/02/2024|01/03/2024|", TimeFormat::kMonthFirst) == "2024-01-02T00:00:00Z");

  CHECK_THAT(first_time("12/29/39|01/02/40|", TimeFormat::kMonthFirst),
             Contains(":3: the century"));

  std::string late;  // the first 3,000 rows could be either
  for (int second = 0; second < 3000; ++second) {
    late += absl::StrFormat("01/02/2024 00:%02d:%02d|", second / 60, second % 60);
  }
  CHECK(first_time(late + "01/13/2024|") == "2024-01-02T00:00:00Z");
}

TEST_CASE_METHOD(Reader, "disorder that comes of wrongly written times is refused, not sorted") {
  std::vector<std::string> swapped;
  std::vector<std::string> without_pm;
  for (int day = 8; day < 20; ++day) {
    swapped.push_back(day <= 12 ? absl::StrFormat("2024-%02d-03,1", day)
                                : absl::StrFormat("%d/03/2024,1", day));
    for (const char* clock : {"9:30", "12:30", "1:30", "3:30"}) {
      without_pm.push_back(absl::StrFormat("2024-03-%02d %s,1", day, clock));
    }
  }
  for (auto [rows, cause] :
       {std::pair(swapped, "day and month are swapped"), {without_pm, "12-hour clock"}}) {
    CHECK_THAT(refusal("time,close\n" + absl::StrJoin(rows, "\n"), dropping), Contains(cause));
    std::ranges::reverse(rows);
    CHECK_THAT(refusal("time,close\n" + absl::StrJoin(rows, "\n")), Contains(cause));
    std::swap(rows[1], rows[9]);
    CHECK(bars("time,close\n" + absl::StrJoin(rows, "\n")).size() == rows.size());
  }
}

TEST_CASE_METHOD(Reader, "local times follow their zone through both changes of the clocks") {
  const DataOptions new_york{.timezone = "America/New_York"};
  const std::string expected =
      "2024-11-03T04:30:00Z 2024-11-03T05:30:00Z 2024-11-03T06:30:00Z 2024-11-03T07:30:00Z";
  for (const std::string hours : {"0112", "2110"}) {
    std::string text = "time,close\n";
    for (const char hour : hours) text += concat("2024-11-03 ", hour, ":30,1\n");
    CHECK(times_of(bars(text, new_york)) == expected);
  }
  CHECK(times_of(bars("time,close\n2024-07-01T12:00Z,1", new_york)) == "2024-07-01T12:00:00Z");
  CHECK_THAT(warnings(must(read("Time (EET),close\n2024-07-01,1"))), Contains("data.timezone"));
  CHECK_THAT(refusal("time,close\n2024-03-10 02:30,1", new_york), Contains("skip"));
  CHECK(kind_of(read(kFirst, {.timezone = "Mars/Base"}).status()) == ErrorKind::kConfiguration);
}

TEST_CASE_METHOD(Reader, "numbers are read with their marks, currencies and sizes") {
  const std::vector<std::pair<std::string, double>> known = {
      {"$1,383.94", 1383.94}, {"26,58", 26.58},         {"1.383,94 €", 1383.94},
      {"1 383,94", 1383.94},  {"1'383.94", 1383.94},    {"1,23,456.5", 123456.5},
      {"1.2K", 1200},         {"262,26M", 262'260'000}, {"USD 5.5", 5.5},
      {"+.5", 0.5},           {"1,5E-3", 0.0015},       {"1.234.567", 1'234'567}};
  for (const auto& [cell, value] : known) {
    CHECK(bars(concat("date\tclose\n2024-01-02\t", cell)).at(0).close == value);
  }
  for (const std::string cell : {"1,2,3", "12 34", "1.2.3", "0x10", "5%", "110'165", "1e999"}) {
    CHECK_THAT(refusal(concat("date\tclose\n2024-01-02\t", cell)), Contains("is not a number"));
  }
}

TEST_CASE_METHOD(Reader, "a mark before three digits is settled by other numbers, or by the user") {
  const auto close = [&](std::string_view text, DecimalMark mark = DecimalMark::kAuto) {
    return bars(text, {.decimal = mark}).at(0).close;
  };
  CHECK(close("date;close;change\n2024-01-02;100.923;-1,04%\n") == 100'923);
  CHECK(close("date;close\n2024-01-02;100.923\n2024-01-03;100.9\n") == 100.923);
  CHECK(close("date,close\n2024-01-02,150.123\n") == 150.123);
  for (const char* text : {"date;close\n2024-01-02;100.923\n", "data,ultimo\n2024-01-02,100.923\n",
                           "date,close\n2024-01-02,\"100,923\"\n"}) {
    CHECK_THAT(refusal(text, dropping), Contains(":2: the mark in") && Contains("data.decimal"));
    CHECK(close(text, DecimalMark::kComma) + close(text, DecimalMark::kPoint) == 100'923 + 100.923);
  }
  CHECK_THAT(refusal("date;close\n2024-01-02;26.5\n2024-01-03;26,58\n", dropping),
             Contains(":3: '26,58' has a decimal comma, but '26.5'"));
  CHECK(close("ts_event,close\n1704153600000000000,5527250000000\n") == 5527.25);
  CHECK(close("date,close\n2024-01-02,1500000000\n") == 1.5e9);
  CHECK(bars("date,close\n2024-01-02,1250\n", {.price_divisor = 100}).at(0).close == 12.5);
}

TEST_CASE_METHOD(Reader, "columns without a known name are found by their values, or are given") {
  const BarFile averaged =
      must(read("1704153600,10,12,9,11,10.6,100\n1704240000,11,13,10.5,12.5,12,200\n"));
  CHECK(averaged.bars == two_bars());
  CHECK_THAT(warnings(averaged), Contains("column 6 follows the price"));
  CHECK(bars(concat("日付,始値,高値,安値,終値,出来高\n", kFirst, kSecond)) == two_bars());
  CHECK(bars("observation_date,SP500\n2024-01-02,7.5\n").at(0).close == 7.5);

  std::string reversed;
  for (int day = 10; day < 30; ++day) {
    reversed += concat("2024-01-", day, ",", day + 1, ",", day + 2, ",", day - 1, ",", day, "\n");
  }
  CHECK_THAT(refusal(reversed), Contains("the close seems to come before the open"));
  CHECK(bars(reversed, {.columns = {.open = "5", .close = "2"}}).at(0).close == 11);

  const std::string unknown = "date,a,b,c d\n2024-01-02,1,2,3\n";
  CHECK_THAT(refusal(unknown), Contains("no close column among") && Contains("data.columns.close"));
  CHECK(bars(unknown, {.columns = {.close = "C_D", .volume = "b"}}) ==
        Bars{{kJanuary2, 3, 3, 3, 3, 2}});
  CHECK_THAT(refusal(unknown, {.columns = {.close = "9"}}), Contains("no column '9'"));
}

TEST_CASE_METHOD(Reader, "a file that is not understood is refused with the cause") {
  const Cases refused = {
      {"", "is empty"},
      {"\xEF\xBB\xBF\r\n", "is empty"},
      {std::string(kHeader), "no rows"},
      {concat(kHeader, "2024-01-02,,,,,\n"), "no row has prices"},
      {"BZh91AY", "bzip2"},
      {std::string("t\0\0i", 4), "binary"},
      {"<!DOCTYPE html>", "web page"},
      {"Nothing to see\n", "no header and no row"},
      {concat(kFirst, kHeader, kSecond), ":1: there is no header"},
      {"when,open,close\nx,1,1\n", "no time column"},
      {"id,made,open,high,low,close,volume\n500000001," + std::string(kFirst), "no time column"},
      {concat("500000001,", kFirst), "which column is the time"},
      {"date,open,close\n2024-01-02,1,1\n", "no high column"},
      {"date,close,Close\n2024-01-02,1,2\n", "data.columns.close=2 or 3"},
      {"2024-01-02,1.1,1.2,5\n", "the values do not show which column is the close"},
      {concat(kHeader, kFirst, "date,close,high,low,open,volume\n", kSecond), ":3: this header"},
      {concat(kHeader, kFirst, "\"", kSecond), ":3: a quote is never closed"}};
  for (const auto& [text, cause] : refused) CHECK_THAT(refusal(text, dropping), Contains(cause));
  CHECK_THAT(message_of(read_bars(dir.path() / "none.csv").status()), Contains("no such file"));
}

// Prices with two decimals, so that every dialect writes them exactly.
struct Writer {
  Random random;
  mutable std::uint64_t draws = 0;

  int below(int count) const {
    return static_cast<int>(random.uniform(draws++, 0) * count) % count;
  }
  const char* one_of(std::initializer_list<const char*> choices) const {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

  Bars make_bars() const {
    // Each span passes a 13th, and the end of a month.
    const std::int64_t step_ns = std::array{24 * 60, 17 * 60, 23}.at(below(3)) * kMinute;
    Bars bars((step_ns < 60 * kMinute ? 2500 : 50) + below(1500));
    std::int64_t time_ns = kJanuary2 - below(9000) * kNanosPerDay;
    int cents = 100'000 + below(900'000);
    for (Bar& bar : bars) {
      const int open = std::exchange(cents, cents + below(101) - 50);
      bar = {time_ns += step_ns,
             open / 100.0,
             (std::max(open, cents) + below(30)) / 100.0,
             (std::min(open, cents) - below(30)) / 100.0,
             cents / 100.0,
             1.0 * below(1'000'000)};
    }
    return bars;
  }

  std::string write(Bars bars) const {
    const char* format = one_of({"%Y-%m-%dT%H:%M:%SZ", "%Y%m%d %H%M%S", "%d.%m.%Y %H:%M", "%s",
                                 "%m/%d/%y %I:%M %p", "%d-%m-%y %H:%M", "%s000", "%d %b %Y %H:%M"});
    const std::string decimal = one_of({".", ","});
    const char* group = one_of({"", " ", decimal == "." ? "," : "."});
    const char* currency = one_of({"", "$", "€ "});
    const std::string separator = one_of({",", ";", "\t", "|", ", "});
    const char* quote = separator[0] == ',' ? "\"" : one_of({"", "\""});
    const char* ending = one_of({"\n", "\r\n", "\r"});
    std::string text = one_of({"", "\xEF\xBB\xBF"});
    if (below(2) == 0) text += concat("Exported prices", ending, ending);
    const char* header =
        one_of({"", "time|open|high|low|close|volume", "Data|Abertura|Máxima|Mínima|Último|Vol."});
    text += concat(absl::StrReplaceAll(header, {{"|", separator}}), ending);
    if (below(2) == 0) std::ranges::reverse(bars);
    for (const Bar& bar : bars) {
      text += absl::FormatTime(format, absl::FromUnixNanos(bar.time_ns), absl::UTCTimeZone());
      for (const double price : {bar.open, bar.high, bar.low, bar.close}) {
        const std::int64_t cents = std::llround(price * 100);
        const std::string whole = cents < 100'000 ? concat(cents / 100)
                                                  : absl::StrFormat("%d%s%03d", cents / 100'000,
                                                                    group, cents / 100 % 1000);
        text += absl::StrFormat("%s%s%s%s%s%02d%s", separator, quote, currency, whole, decimal,
                                cents % 100, quote);
      }
      text += concat(separator, bar.volume, ending);
    }
    return text;
  }
};

TEST_CASE_METHOD(Reader, "bars written in any mixture of dialects come back exactly") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Writer writer{.random = Random(seed, Stream::kUser)};
    const Bars written = writer.make_bars();
    const std::string text = writer.write(written);
    CAPTURE(seed, text.substr(0, 300));
    REQUIRE((bars(text) == written));
  }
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

}  // namespace
}  // namespace ml::test
