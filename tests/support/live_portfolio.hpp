#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <ml/runtime/portfolio_trader.hpp>

#include "support/panels.hpp"
#include "support/policies.hpp"

namespace ml::test {

// A bundle of ragged_instruments(), and their bars as a trader takes them.
struct LivePortfolio {
  explicit LivePortfolio(const MarketOptions& options = {})
      : panel(panel_of(ragged_instruments(), options)),
        bundle{.model = "random",
               .weights = to_checkpoint(policy),
               .market = panel.options(),
               .fit = panel.fit(),
               .symbols = panel.symbols(),
               .fits = panel.fits()} {}

  std::vector<runtime::SymbolInput> bars_at(std::int64_t time) const {
    std::vector<runtime::SymbolInput> inputs;
    for (int at = 0; at < panel.instruments(); ++at) {
      const Bars& bars = panel.market(at).bars();
      const auto bar = std::ranges::find(bars, panel.bars()[time].time_ns, &Bar::time_ns);
      if (bar != bars.end()) inputs.push_back({panel.symbols()[at], {*bar}});
    }
    return inputs;
  }

  Policy policy = gated_policy(kPanelObservation);
  Panel panel;
  runtime::Bundle bundle;
};

// A broker that fills each order at the close at which it is given.
struct FullFills {
  void fill(std::span<const runtime::SymbolInput> bars,
            std::span<const runtime::SymbolDecision> decisions) {
    fills.clear();
    for (std::size_t at = 0; at < bars.size(); ++at) {
      if (decisions[at].units != 0)
        fills.push_back({bars[at].symbol, {decisions[at].units, bars[at].input.bar.close}});
    }
    count += std::ssize(fills);
  }

  std::vector<runtime::SymbolTrade> fills;
  std::int64_t count = 0;
};

}  // namespace ml::test
