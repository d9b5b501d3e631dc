// Quotes, a form feed and trades. They are replayed over the second and third minute of 2024, at a
// price of 10, and whatever is accepted must fill every order sanely.
#include <cmath>
#include <cstdint>
#include <string_view>

#include <ml/infra/data/read_quotes.hpp>

#include "input_file.hpp"

namespace ml::test {
namespace {

Market three_minutes() {
  Bars bars;
  for (std::int64_t minute = 0; minute < 3; ++minute)
    bars.push_back({(1'704'067'200 + (60 * minute)) * kNanosPerSecond, 10, 10.1, 9.9, 10, 1e4});
  return *Market::create(bars, {}, Span{0, 3});
}

void check_fills(const Market& market, const ReplayedBar& bar) {
  for (const double units : {-100.0, 100.0}) {
    for (const auto type : {OrderType::kMarket, OrderType::kLimit, OrderType::kImmediateOrCancel}) {
      const Fill<double> fill =
          QuoteFills{&bar}.fill({units, type, Urgency::kAggressive}, market.rules(),
                                market.columns()[0], market.columns()[1]);
      require(fill.units / units >= 0 && fill.units / units <= 1);
      require(std::isfinite(fill.price) && fill.price > -1);
    }
  }
}

void replay_and_check(std::string_view input) {
  static const Market market = three_minutes();
  const std::size_t cut = input.find('\f');
  const bool has_trades = cut != std::string_view::npos;
  const InputFile quotes("quotes", input.substr(0, cut));
  const InputFile trades("trades", has_trades ? input.substr(cut + 1) : "");
  const Result<QuoteReplay> replay = replay_quotes(
      {.quotes = quotes.path(), .trades = has_trades ? trades.path() : ""}, {{market, {0, 3}}},
      {.on_bad_row = input.size() % 2 == 0 ? OnBadRow::kDrop : OnBadRow::kError});
  if (!replay.ok()) return require(kind_of(replay.status()) == ErrorKind::kData);
  for (const ReplayedBar& bar : replay->instruments.front()) check_fills(market, bar);
}

}  // namespace
}  // namespace ml::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ml::test::replay_and_check({reinterpret_cast<const char*>(data), size});
  return 0;
}
