#pragma once

#include <ml/base/market/backtest/backtest.hpp>

namespace ml {

// The return that a forecast of 1 stands for, made at the close of `now`. Instruments that are
// pooled differ in their volatility, and so are each forecast in units of their own.
inline double forecast_unit(const MarketFit& fit, const MarketBar<double>& now) {
  return fit.pooled > 0 ? now.volatility : fit.return_deviation;
}

struct ReturnForecast {
  double expected_return = 0;  // over the next `bars` bars together
  int bars = 1;
  double next_return = 0;  // over the first of them
};

// The legal exposure with the highest expected log return over the forecast's bars, less
// `cost_margin` times what it costs to get there by a market order. A weak forecast changes
// nothing.
Exposure exposure_for(const ReturnForecast& forecast, double cost_margin,
                      const Situation& situation);

// Where the market has a SignalFit, the exposure is in proportion to the next return, within
// `cost_margin` times that fit's band. Without one nothing says which forecast is large, and it is
// that of exposure_for().
Target target_for(const ReturnForecast& forecast, const MarketFit& fit, double cost_margin,
                  const Situation& situation);

}  // namespace ml
