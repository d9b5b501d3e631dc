#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include <absl/strings/str_split.h>

#include <ml/base/market/features/features.hpp>
#include <ml/base/market/features/normalizer.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/markets.hpp"

namespace ml {
namespace {

using Row = std::map<std::string, std::string>;

double number(const Row& row, const std::string& column) { return std::stod(row.at(column)); }

Bar bar_of(const Row& row) {
  return {.high = number(row, "High"), .low = number(row, "Low"), .close = number(row, "Close")};
}

// Feeds every row of a reference file to `update`, and returns how many gave a value to compare.
template <class Update>
int compare(const std::string& file, const std::string& column, double margin, Update update) {
  const std::vector<std::string> lines =
      absl::StrSplit(test::read_text(test::data_file("reference/" + file)), absl::ByAnyChar("\r\n"),
                     absl::SkipEmpty());
  const std::vector<std::string> names = absl::StrSplit(lines.front(), ',');
  int compared = 0;
  for (const std::string& line : std::span(lines).subspan(1)) {
    const std::vector<std::string> cells = absl::StrSplit(line, ',');
    Row row;
    for (std::size_t i = 0; i < cells.size(); ++i) row[names.at(i)] = cells[i];
    const double actual = update(row);
    if (row[column].empty() || number(row, column) == 0) continue;
    INFO(file << ": " << line);
    CHECK(actual == Approx(number(row, column)).epsilon(0).margin(margin));
    ++compared;
  }
  return compared;
}

float named(const Features& features, std::string_view name) {
  return features.at(std::ranges::find(feature_names(), name) - feature_names().begin());
}

TEST_CASE("indicators give StockCharts' values", "[data]") {
  CHECK(compare("stockcharts_rsi14.csv", "Expected", 1e-6, [rsi = Rsi()](const Row& row) mutable {
          return rsi.update(number(row, "Input"));
        }) == 19);
  CHECK(compare("stockcharts_ema10.csv", "Expected", 1e-5,
                [ema = Average::exponential(10)](const Row& row) mutable {
                  return ema.update(number(row, "Input"));
                }) == 21);
  CHECK(compare("cs-atr.csv", "ATR", 1e-8,
                [atr = Atr()](const Row& row) mutable { return atr.update(bar_of(row)); }) == 17);
  CHECK(compare("cs-adx.csv", "ADX", 1e-6,
                [adx = Adx()](const Row& row) mutable { return adx.update(bar_of(row)); }) == 477);
  CHECK(compare("cs-bbands.csv", "HighBand", 1e-6, [bands = Bollinger()](const Row& row) mutable {
          const Bollinger::Band band = bands.update(number(row, "Close"));
          return band.middle + (2 * band.deviation);
        }) == 23);
}

TEST_CASE("indicators give values that can be worked out on paper") {
  Average average = Average::exponential(3);
  for (const double x : {1, 2, 6}) average.update(x);
  CHECK(average.value() == Approx(3));
  CHECK(average.update(7) == Approx(5));

  Rsi rsi(2);
  for (const double close : {10, 13, 12}) rsi.update(close);
  CHECK(rsi.update(11) == Approx(50));  // mean gains of 1.5, 0.75 and losses of 0.5, 0.75

  Atr atr(2);
  CHECK(atr.update({.high = 11, .low = 9, .close = 10}) == 2);
  CHECK(atr.update({.high = 16, .low = 15, .close = 15}) == 4);  // the gap counts

  Bollinger bands;
  Bollinger::Band band;
  for (int i = 1; i <= 30; ++i) band = bands.update(1e9 + i);
  CHECK(band.middle == 1e9 + 20.5);
  CHECK(band.deviation == Approx(std::sqrt(399.0 / 12)));

  Cusum cusum;
  CHECK(cusum.update(2) == 1.5);
  CHECK(cusum.update(-3) == 2.5);
}

TEST_CASE("flat prices, absent volume and wild jumps give finite features") {
  const double jump = GENERATE(1.0, 1e9, 1e-9);
  FeatureStream stream;
  int finite = 0;
  for (int i = 0; i < 400; ++i) {
    const double price = i < 200 ? 0.1 : 0.1 * jump;
    const Features features = stream.update({i * kNanosPerDay, price, price, price, price, 0});
    finite += std::ranges::all_of(features, [](float x) { return std::abs(x) <= 100; }) ? 1 : 0;
  }
  CHECK(finite == 400);
}

TEST_CASE("features do not depend on the units of price or volume, and none is constant") {
  const Bars bars = test::thin_bars(3000);
  Bars scaled = bars;
  for (Bar& bar : scaled) {
    bar = {bar.time_ns,   bar.open * 1e4,  bar.high * 1e4,
           bar.low * 1e4, bar.close * 1e4, bar.volume / 37};
  }
  const FeatureTable table = compute_features(bars);
  CHECK_THAT(compute_features(scaled).values, Catch::Matchers::Approx(table.values).margin(1e-5));
  CHECK(std::ranges::count(Normalizer::fit(table, {kWarmupBars, 3000}).scale, 0.0F) == 0);
}

TEST_CASE("features bear their names, and regimes follow the ADX and the CUSUM") {
  FeatureStream stream;
  Features features{};
  double price = 100;
  const auto move = [&](double by) {
    const double open = std::exchange(price, price * std::exp(by));
    features = stream.update(
        {kNanosPerDay / 4, open, std::max(open, price), std::min(open, price), price, 10});
    return regime_of(features);
  };

  for (int i = 0; i < 100; ++i) move(i % 2 == 0 ? 0.01 : -0.01);
  CHECK(move(0.01) == Regime::kRanging);
  for (int i = 0; i < 200; ++i) move(i % 3 == 0 ? -0.01 : 0.01);
  CHECK(move(0.01) == Regime::kTrending);
  CHECK(named(features, "return_lag_2") == Approx(-1).margin(1e-3));
  CHECK(named(features, "return_over_60") == Approx(20 / std::sqrt(60)).margin(1e-3));
  CHECK(named(features, "log_volatility") == Approx(std::log(0.01)).margin(1e-3));
  CHECK(named(features, "body") == 1);
  CHECK(named(features, "rsi") == Approx(69).margin(2));
  CHECK(named(features, "volume_surprise") == Approx(std::log(2)));
  CHECK(named(features, "day_sin") == Approx(1));
  CHECK(move(-0.06) == Regime::kVolatile);
  CHECK(named(features, "cusum") == Approx(5.5).margin(0.01));
}

TEST_CASE("the normaliser standardises its span, clips, and drops a constant feature") {
  const FeatureTable table{.width = 2, .values = {99, 99, 1, 7, 5, 7, -99, 99}};
  const Normalizer normalizer = Normalizer::fit(table, {1, 3});
  CHECK(normalizer.apply(0, 5) == 1);
  CHECK(normalizer.apply(0, -99) == -Normalizer::kClip);
  CHECK(normalizer.apply(1, 99) == 0);
}

}  // namespace
}  // namespace ml
