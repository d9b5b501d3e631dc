#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <absl/strings/str_format.h>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/quotes.hpp>
#include <ml/base/random.hpp>

// A market of quotes and trades, for the tests of the replay.
namespace ml::test {

inline constexpr std::int64_t kFirstTickNs = 1'704'153'600 * kNanosPerSecond;  // 2 January 2024
inline constexpr std::int64_t kTickBarNs = 10 * kNanosPerSecond;

// A quote, or else a trade.
struct Tick {
  std::int64_t time_ns = 0;
  bool is_quote = false;
  BestQuote quote;
  double price = 0;
  double size = 0;
};

struct TickRecipe {
  int bars = 600;
  int spread_cents = 2;
  float sweeps = 0.2F;  // the share of the price's moves that a trade beyond the quote leads
  std::uint64_t seed = 1;
  int first_cents = 10'000;
};

// Each second has a trade at one of the quotes, which says nothing of what comes, and then a new
// quote. The price is a random walk in cents.
inline std::vector<Tick> random_ticks(const TickRecipe& recipe = {}) {
  const Random random(recipe.seed, Stream::kUser);
  std::vector<Tick> ticks;
  int bid = recipe.first_cents;
  for (int second = 0; second < 10 * recipe.bars; ++second) {
    const auto lots = [&](int lane) {
      return 100.0 * static_cast<double>(1 + random.below(6, second, lane));
    };
    const std::int64_t time_ns =
        kFirstTickNs + (second * kNanosPerSecond) + (1'000'000 * random.below(200, second, 0));
    const int move = static_cast<int>(random.below(3, second, 1)) - 1;
    const bool sweeps = move != 0 && random.uniform(second, 2) < recipe.sweeps;
    const bool is_buy = sweeps ? move > 0 : random.below(2, second, 3) == 0;
    const int cents = bid + (is_buy ? recipe.spread_cents : 0) + (sweeps ? move : 0);
    if (second > 0) ticks.push_back({.time_ns = time_ns, .price = cents / 100.0, .size = lots(4)});
    bid += move;
    ticks.push_back({time_ns + 2'000'000,
                     true,
                     {bid / 100.0, (bid + recipe.spread_cents) / 100.0, lots(5), lots(6)}});
  }
  return ticks;
}

// Of the middle of the quotes, with the trades' volume.
inline Bars mid_bars(const std::vector<Tick>& ticks) {
  Bars bars;
  double volume = 0;
  for (const Tick& tick : ticks) {
    volume += tick.size;
    if (!tick.is_quote) continue;
    const double mid = tick.quote.mid();
    const std::int64_t start_ns = tick.time_ns / kTickBarNs * kTickBarNs;
    if (bars.empty() || bars.back().time_ns != start_ns) bars.push_back({start_ns, mid, mid, mid});
    Bar& bar = bars.back();
    bar = {start_ns, bar.open,           std::max(bar.high, mid), std::min(bar.low, mid),
           mid,      bar.volume + volume};
    volume = 0;
  }
  return bars;
}

inline constexpr const char* kQuotesHeader = "time,symbol,bid,bid_size,ask,ask_size\n";
inline constexpr const char* kTradesHeader = "time,symbol,price,size\n";

inline std::string quote_rows(const std::vector<Tick>& ticks, const std::string& symbol = "A") {
  std::string csv;
  for (const auto& [time_ns, is_quote, quote, price, size] : ticks) {
    if (!is_quote) continue;
    absl::StrAppendFormat(&csv, "%d,%s,%.2f,%g,%.2f,%g\n", time_ns, symbol, quote.bid,
                          quote.bid_size, quote.ask, quote.ask_size);
  }
  return csv;
}

inline std::string trade_rows(const std::vector<Tick>& ticks, const std::string& symbol = "A") {
  std::string csv;
  for (const Tick& tick : ticks) {
    if (!tick.is_quote)
      absl::StrAppendFormat(&csv, "%d,%s,%.2f,%g\n", tick.time_ns, symbol, tick.price, tick.size);
  }
  return csv;
}

}  // namespace ml::test
