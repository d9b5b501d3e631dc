#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <absl/strings/str_format.h>

#include <ml/base/market/features/cross_section.hpp>
#include <ml/base/market/portfolio/panel.hpp>

#include "support/markets.hpp"

namespace ml::test {

inline constexpr int kPanelInstruments = 6;
inline constexpr int kPanelObservation = observation_size_for(kMarketFeatures + kPanelFeatures);
inline constexpr Span kPanelTraining{kWarmupBars, 300};

// Six instruments with daily bars. The second starts late, the third ends early, the fourth halts
// for a month, and all but the first have holidays of their own.
inline std::vector<InstrumentBars> ragged_instruments(std::int64_t days = 600,
                                                      std::uint64_t seed = 1) {
  std::vector<InstrumentBars> all = must(synthetic_panel({.bars = days,
                                                          .signal = 0.05,
                                                          .volatility_bps = 100,
                                                          .interval_s = 86'400,
                                                          .value_traded = 1e8,
                                                          .seed = seed,
                                                          .instruments = kPanelInstruments}));
  const std::int64_t first_ns = all.front().bars.front().time_ns;
  const Random holidays(seed, Stream::kUser);
  for (int at = 1; at < kPanelInstruments; ++at) {
    std::erase_if(all[at].bars, [&](const Bar& bar) {
      const std::int64_t day = (bar.time_ns - first_ns) / kNanosPerDay;
      return (at == 1 && day < days - 280) || (at == 2 && day >= days - 100) ||
             (at == 3 && day >= days - 60 && day < days - 30) || holidays.uniform(day, at) < 0.05F;
    });
  }
  return all;
}

inline Panel panel_of(std::vector<InstrumentBars> instruments, const MarketOptions& options = {}) {
  return must(Panel::create(std::move(instruments), options, kPanelTraining));
}

inline Span after_training(const Panel& panel) { return {kPanelTraining.end, panel.size()}; }

// A long table, whose numbers read back exactly.
inline std::string long_csv(const std::vector<InstrumentBars>& instruments) {
  std::string csv = "time,symbol,open,high,low,close,volume\n";
  for (const InstrumentBars& own : instruments) {
    for (const Bar& bar : own.bars) {
      absl::StrAppendFormat(&csv, "%s,%s,%.17g,%.17g,%.17g,%.17g,%.17g\n", format_time(bar.time_ns),
                            own.symbol, bar.open, bar.high, bar.low, bar.close, bar.volume);
    }
  }
  return csv;
}

}  // namespace ml::test
