// What the reader hands to a market about the rows behind its bars.
#include <cmath>
#include <sstream>
#include <string>

#include <zlib.h>

#include <ml/base/market/data/detail/spread.hpp>
#include <ml/infra/data/read_bars.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

Market market_from(const std::string& csv, const DataOptions& data, const MarketOptions& options) {
  const TempDir dir;
  const BarFile file = must(read_bar_file(dir.write("bars.csv", csv), data));
  return must(Market::create(file.bars, compute_features(file.bars), options,
                             Span{0, std::ssize(file.bars)}, file.extra_columns));
}

TEST_CASE("fees for each share and ticks go by the prices as they traded") {
  // A split of four for one comes with the last bar.
  const std::string csv =
      "date,open,high,low,close,adj close\n2024-01-02,400,400.02,399.99,400,100\n"
      "2024-01-03,400,400.03,399.98,400,100\n2024-01-04,100,100.02,99.98,100,100\n";
  const Market market = market_from(
      csv, {}, {.costs = {.taker_fee_bps = 0, .fee_per_unit = 0.005, .spread_ticks = 2}});
  CHECK(market.fit().tick == Approx(0.01));
  const Backtest result = trade_all(market, [](const Situation& now) {
    return FactoredAction{now.index == 0 ? Exposure::kLong : Exposure::kFlat};
  });
  CHECK(result.orders.at(0).fee == Approx(250 * 0.005));
  CHECK(result.orders.at(0).spread == Approx(250 * 0.01));
  CHECK(result.orders.at(1).fee == Approx(1000 * 0.005));
}

TEST_CASE("funding on joined bars is due from the position that was held at its time") {
  std::string csv = "time,open,high,low,close,funding\n";
  for (int row = 0; row < 12; ++row) {
    csv += concat(format_time(time_of("2024-01-01T00:00") + (row * kNanosPerDay / 3)),
                  ",100,101,99,100,", 1e-5 * (1 + row), "\n");
  }
  const std::optional<double> hours = GENERATE(std::optional<double>(), std::optional(8.0));
  const DataOptions data{
      .interval = "1d",
      .extra_columns = {{"funding", hours ? Aggregation::kMean : Aggregation::kSum}}};
  const Market market = market_from(
      csv, data,
      {.costs = kNoCosts, .carry = {.funding_column = "funding", .funding_hours = hours}});
  // Long from the open of the second day to that of the third.
  const Backtest result = trade_all(market, [](const Situation& now) {
    return FactoredAction{now.index == 0 ? Exposure::kLong : Exposure::kFlat};
  });
  CHECK(result.profit.carry == Approx(hours ? 4 + 5 + 6 : 5 + 6 + 7));
}

TEST_CASE("EDGE gives its authors' value for their example", "[data]") {
  std::string text(1U << 22U, '\0');
  gzFile file = gzopen(data_file("reference/edge_ohlc.csv.gz").c_str(), "rb");
  text.resize(gzread(file, text.data(), text.size()));
  gzclose(file);
  std::istringstream rows(text.substr(text.find('\n')));
  Bars bars;
  char comma = 0;
  for (Bar bar; rows >> bar.open >> comma >> bar.high >> comma >> bar.low >> comma >> bar.close;)
    bars.push_back(bar);
  CHECK(std::sqrt(edge_spread(bars).squared) == Approx(0.0101849034905478).epsilon(1e-9));
}

TEST_CASE("the daily bars of large shares show no spread", "[data]") {
  const char* symbol = GENERATE("AAPL", "WMT", "INTC");
  const Bars bars = must(read_bars(data_file("panels/stocks_daily.csv.gz"),
                                   {.symbol = symbol, .on_bad_row = OnBadRow::kDrop}));
  CHECK(market_of(bars).fit().spread == 0);
}

}  // namespace
}  // namespace ml::test
