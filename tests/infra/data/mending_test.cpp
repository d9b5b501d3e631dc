// Files with a flaw or a quirk, each against the bars that it was made of.
#include <cmath>
#include <functional>

#include <absl/strings/str_replace.h>

#include <ml/base/market/synthetic/synthetic.hpp>

#include "infra/data/reading.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

void scale(Bar& bar, double factor) {
  for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close}) *price *= factor;
}

struct Twins : Reader {
  using Cells = std::function<std::string(const Bar&, int index)>;

  Twins() {
    for (int at = 0; at < std::ssize(clean); ++at)
      clean[at].time_ns = kJanuary2 + (at * kNanosPerDay);
    flawed = clean;
  }

  // The time and the prices of `flawed`, and then these columns.
  std::string csv(
      const std::string& names = "volume",
      const Cells& cells = [](const Bar& bar, int) { return concat(bar.volume); }) const {
    std::string text = concat("time,open,high,low,close,", names, "\n");
    for (int at = 0; at < std::ssize(flawed); ++at) {
      const Bar& bar = flawed[at];
      text += concat(format_time(bar.time_ns), ",", bar.open, ",", bar.high, ",", bar.low, ",",
                     bar.close, ",", cells(bar, at), "\n");
    }
    return text;
  }

  bool is_clean(const Bars& found) const {
    return std::ranges::equal(found, clean, [](const Bar& a, const Bar& b) {
      return a.time_ns == b.time_ns && a.open == Approx(b.open) && a.high == Approx(b.high) &&
             a.low == Approx(b.low) && a.close == Approx(b.close) && a.volume == Approx(b.volume);
    });
  }

  Bars clean = must(synthetic_bars(strong({.bars = 200})));
  Bars flawed;
};

TEST_CASE_METHOD(Twins, "a volume is found under other names, in money, in lots and in halves") {
  for (const char* name :
       {"baseTokenVolume", "Total Traded Volume", "BTC Volume", "Qty", "成交量"}) {
    CHECK(is_clean(bars(csv(name))));
  }
  for (const char* name : {"volume_20", "log_volume", "takerBuyVolume", "realized_vol", "amount",
                           "size", "Put Volume"}) {
    CHECK(bars(csv(name)).at(0).volume == 0);
  }
  for (const char* name : {"Volume USD", "Volume ($)", "Dollar Volume", "turnover"}) {
    const BarFile file =
        must(read(csv(name, [](const Bar& bar, int) { return concat(bar.volume * bar.close); })));
    CHECK((is_clean(file.bars) && file.volume_is_base));
  }
  for (const double money : {1, 1000}) {
    CHECK(is_clean(bars(csv("vol,amount", [&](const Bar& bar, int) {
      return concat(bar.volume / 100, ",", bar.volume * bar.close / money);
    }))));
  }
  CHECK(bars(csv("Qty"), {.columns = {.volume = "none"}}).at(0).volume == 0);
  CHECK(bars(csv("turnover", [](const Bar&, int) { return "0.01"; })).at(0).volume == 0);
  CHECK(bars(csv("up,down", [](const Bar& bar, int) { return concat(bar.high, ",", bar.low); }))
            .at(0)
            .volume == 0);
  CHECK(is_clean(bars(
      csv("pair,Volume GBP", [](const Bar& bar, int) { return concat("GBP/USD,", bar.volume); }))));
  CHECK(must(read(csv("Volume (lots)"))).volume_is_ticks);
  CHECK(is_clean(
      bars(csv("Up,Down", [](const Bar& bar, int) { return concat(3, ",", bar.volume - 3); }))));
}

TEST_CASE_METHOD(Twins, "without a header, an average price or a turnover is not the volume") {
  const bool is_average = GENERATE(true, false);
  for (int at = 3; at < 200; at += 4) clean[at].volume = flawed[at].volume = 0;
  const std::string text = csv("", [&](const Bar& bar, int) {
    return concat(bar.close * (is_average ? std::min(bar.volume, 1.0) : bar.volume), ",",
                  bar.volume);
  });
  CHECK(is_clean(bars(text.substr(text.find('\n') + 1))));
}

TEST_CASE_METHOD(Twins, "a stray volume does not make all other bars idle") {
  for (Bar& bar : clean) bar.volume = 0;
  CHECK(is_clean(bars(csv("volume", [](const Bar&, int at) { return at == 50 ? "7" : "0"; }))));
}

TEST_CASE_METHOD(Twins, "an id that changes each day is no contract") {
  for (int at = 0; at < 200; at += 2) scale(clean[at], 1.01);
  flawed = clean;
  const auto ids_for = [&](int days) {
    return csv("volume,instrument_id",
               [&](const Bar& bar, int at) { return concat(bar.volume, ",", at / days); });
  };
  CHECK(is_clean(bars(ids_for(1))));
  CHECK_THAT(warnings(must(read(ids_for(90)))), Contains("2 rolls"));
}

TEST_CASE_METHOD(Twins,
                 "rows in another unit are mended, and other misprints are refused by line") {
  const double factor = GENERATE(10.0, 100.0, 0.01, 0.001);
  SECTION("some rows") {
    for (int at = 100; at < 103; ++at) scale(flawed[at], factor);
    const BarFile file = must(read(csv()));
    CHECK(is_clean(file.bars));
    CHECK_THAT(warnings(file), Contains("mended 3 rows") && Contains("line 102"));
  }
  SECTION("one price") {
    (factor > 1 ? flawed[100].high : flawed[100].low) *= factor;
    flawed[100].volume = flawed[99].volume;
    CHECK_THAT(refusal(csv()), Contains("bars.csv:102: ") && Contains("times too"));
    CHECK(bars(csv(), dropping).size() == 199);
    CHECK(bars(csv(), {.check_moves = false}).size() == 200);
  }
  SECTION("the last rows") {
    for (int at = 180; at < 200; ++at) scale(flawed[at], factor > 1 ? 100 : 0.01);
    CHECK_THAT(refusal(csv()), Contains("bars.csv:182: "));
  }
}

TEST_CASE_METHOD(Twins, "real crashes and spikes are read as they are") {
  for (int at = 150; at < 200; ++at) scale(clean[at], 0.1);
  clean[40].low /= 3200;
  clean[60].high *= 7;
  clean[80].low /= 100;
  clean[80].volume *= 50;
  flawed = clean;
  CHECK(is_clean(bars(csv())));
}

TEST_CASE("LUNA's collapse is read, and so is Bitcoin's trade at 6 cents", "[data]") {
  const Bars bitcoin = must(read_bars(data_file("exports/lean_btcusd_daily.zip")));
  CHECK(std::ranges::min(bitcoin, {}, &Bar::low).low == 0.06);
  const auto path = data_file("panels/crypto_hourly.csv.gz");
  const Bars bars = must(read_bars(path, {.symbol = "LUNA"}));
  CHECK(bars == must(read_bars(path, {.symbol = "LUNA", .check_moves = false})));
  CHECK(std::ranges::min(bars, {}, &Bar::low).low < 0.001);
}

TEST_CASE_METHOD(Twins, "a split that the file names is taken out, unless it has been") {
  const auto [cell, ratio] = GENERATE(
      table<std::string, double>({{"1.25", 1.25}, {"0.5", 2}, {"1-for-100", 0.01}, {"4", 1}}));
  for (int at = 0; at < 120; ++at) {
    scale(flawed[at], ratio);
    flawed[at].volume /= ratio;
  }
  const std::string named = cell;
  CHECK(is_clean(bars(csv("volume,Stock Splits", [&](const Bar& bar, int at) {
    return concat(bar.volume, ",", at == 120 ? named : "0");
  }))));
}

TEST_CASE_METHOD(Twins, "a close a little outside the range widens it") {
  flawed[7].close = clean[7].close = clean[7].high *= 1.004;
  const BarFile file = must(read(csv()));
  CHECK(is_clean(file.bars));
  CHECK_THAT(warnings(file), Contains("widened the range of 1 row"));
  for (Bar& bar : flawed) std::swap(bar.high, bar.close);
  CHECK_THAT(refusal(csv()), Contains("mixed up"));
}

TEST_CASE_METHOD(Twins, "days that start at a local midnight keep their date in weeks") {
  const std::string zone = GENERATE("+13:00", "+01:00", "-05:00");
  const std::string local = absl::StrReplaceAll(csv(), {{"Z,", zone + ","}});
  CHECK(bars(local, {.interval = "1w"}) == bars(csv(), {.interval = "1w"}));
}

TEST_CASE_METHOD(Twins, "today's row is joined to its week, and a new week's is not") {
  const int weekday = GENERATE(0, 4);  // the bars' stamps: Monday or Friday
  for (int at = 0; at < 200; ++at)
    clean[at].time_ns = kJanuary2 + (((7 * at) - 1 + weekday) * kNanosPerDay);
  flawed = clean;
  Bar& last = clean.back();
  const double price = last.high + 1;
  flawed.push_back({last.time_ns + (3 * kNanosPerDay), price, price, price, price, 5});
  if (weekday == 0) {
    last = {last.time_ns, last.open, price, last.low, price, last.volume + 5};
  } else {
    clean = flawed;
  }
  CHECK(is_clean(bars(csv())));
}

TEST_CASE_METHOD(Reader, "epochs in order are the time, whatever they are called") {
  CHECK(
      bars(
          R"({"close": [1, 2, 3], "cap": [2000000000, 1900000000, 1950000000], "ticks": [1704153600, 1704153660, 1704153720]})")
          .at(1)
          .time_ns == kJanuary2 + kMinute);
}

}  // namespace
}  // namespace ml::test
