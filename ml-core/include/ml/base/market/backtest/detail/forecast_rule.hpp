#pragma once

#include <ml/base/market/backtest/backtest.hpp>

namespace ml {

struct ReturnForecast {
  double expected_return = 0;  // over the next `bars` bars together
  int bars = 1;
};

// The legal exposure with the highest expected log return over the forecast's bars, less
// `cost_margin` times what it costs to get there by a market order. A weak forecast changes
// nothing.
Exposure exposure_for(const ReturnForecast& forecast, double cost_margin,
                      const Situation& situation);

}  // namespace ml
