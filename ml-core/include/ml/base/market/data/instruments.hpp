#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/market_options.hpp>
#include <ml/base/status.hpp>

// The instruments of a portfolio, before any of them is a Market.
namespace ml {

inline constexpr int kMaxInstruments = 10'000;

struct InstrumentBars {
  std::string symbol;
  Bars bars;
  BarColumns extra_features;  // the same ones for every instrument
  BarColumns extra_columns;
};

// A bar for each time at which any instrument has one. Its prices are those of an index of equal
// weights that starts at 100, and for one instrument they are its own.
//
// The symbols must differ, and the bars must be of one length and mostly share their times.
Result<Bars> timeline_of(std::span<const InstrumentBars> instruments);

// The keys that an InstrumentTable may hold, as views of `options`.
void declare_instrument_keys(OptionSet& set, MarketOptions& options);

// `common` with the symbol's own row of common.instruments, which must have one if it is set.
Result<MarketOptions> options_of(const std::string& symbol, const MarketOptions& common);

// Money in different currencies cannot be added up.
Status check_one_currency(std::span<const std::string> symbols, const MarketOptions& common);

// Whether an instrument has had no bar for longer than a holiday lasts: 10 days, and 5 bars. It
// then counts as gone until its next. The clock alone decides, so a live system can tell too.
inline bool is_stale(std::int64_t last_ns, std::int64_t now_ns, double interval_s) {
  const double silence_s = (static_cast<double>(now_ns) - static_cast<double>(last_ns)) / 1e9;
  return silence_s > std::max(10.0 * 86'400, 5 * interval_s);
}

// `warnings` are those of each symbol. Those that differ only in their numbers are given once, with
// the first symbol that has them and a count of the others.
std::vector<std::string> warnings_by_symbol(std::span<const std::string> symbols,
                                            std::span<const std::vector<std::string>> warnings);

// The length of their bars: the shortest typical_interval_s() of any.
double common_interval_s(std::span<const InstrumentBars> instruments);

}  // namespace ml
