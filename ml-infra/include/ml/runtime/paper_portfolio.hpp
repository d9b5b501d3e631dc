#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <ml/runtime/portfolio_trader.hpp>

namespace ml::runtime {

// Stands in for the broker of a portfolio, as a PaperAccount does for one instrument.
class PaperPortfolio {
 public:
  // `trader` must not have seen a bar, and is of `bundle`.
  PaperPortfolio(PortfolioTrader trader, const Bundle& bundle);

  // Only before the first decision.
  Status warm_up(std::span<const SymbolInput> bars) { return trader_.warm_up(bars); }

  // Trades through the bars, and decides at their close.
  Result<std::vector<SymbolDecision>> decide(std::span<const SymbolInput> bars);

  // Says that a symbol has had its last bar. Once it is stale, its position is closed at that
  // price.
  void end(std::string_view symbol);

  double equity() const { return trader_.portfolio().account().equity; }
  const PortfolioTrader& trader() const { return trader_; }

 private:
  PortfolioTrader trader_;
  Random queue_;
  double interval_s_;
  std::vector<int> ended_;
};

}  // namespace ml::runtime
