#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <ml/base/market/data/quotes.hpp>
#include <ml/base/market/execution/fills.hpp>

namespace ml {

// What the quotes and trades of a bar held for the orders of one side and one urgency.
struct ReplayedOrders {
  double ioc_price = 0;    // the worst that an immediate-or-cancel order takes
  double limit_price = 0;  // at which a limit order rests
  double available = 0;    // the units that traded there after its turn had come; may be infinite
};

// Our orders do not move the market, and their prices follow from the bar before. So one pass over
// the quotes finds what any order would have met, and every backtest reads that. Prices are scaled
// as the bar's are, and sizes are in the units of a position.
struct ReplayedBar {
  std::int64_t time_ns = 0;
  std::optional<BestQuote> arrival;  // which an order met; empty if it met none in this bar
  std::optional<BestQuote> close;
  double tick = 0;
  std::array<std::array<ReplayedOrders, kUrgencies>, 2> orders;  // to buy, and to sell

  const ReplayedOrders& of(const Order<double>& order) const {
    return orders[order.units > 0 ? 0 : 1][static_cast<int>(order.urgency)];
  }
};

// The fill model for quotes, with the methods of BarFills. docs/quotes.md has its rules.
struct QuoteFills {
  const ReplayedBar* replayed = nullptr;  // the bar during which the order lives
  double spread_multiple = 1;             // of what a taker pays for the spread

  Fill<double> fill(const Order<double>& order, const Rules<double>& rules,
                    const MarketBar<double>& now, const MarketBar<double>& next) const;
  Fill<double> liquidate(double units, const Rules<double>& rules,
                         const MarketBar<double>& bar) const;
};

}  // namespace ml
