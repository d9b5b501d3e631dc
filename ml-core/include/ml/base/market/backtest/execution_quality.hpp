#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <ml/base/market/backtest/backtest.hpp>

namespace ml {

// What became of some orders. The last two are means over the value that filled.
struct OrderQuality {
  std::int64_t orders = 0;
  std::optional<double> fill_rate;  // the mean share of an order that filled
  std::optional<double> cost_bps;   // from the close at which it was sent to its price, with fees
  std::optional<double>
      markout_bps;  // from its price to the close of its bar; positive in its favour
};

// Of the strategy's own orders that reached an open market.
struct ExecutionQuality {
  OrderQuality all;
  std::array<OrderQuality, kOrderTypes> by_type;
};

// `panel` has the instruments that were traded.
ExecutionQuality execution_quality(const Backtest& backtest, const Panel& panel);

}  // namespace ml
