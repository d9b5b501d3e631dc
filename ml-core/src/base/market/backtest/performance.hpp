#pragma once

#include <ml/base/market/backtest/backtest.hpp>

namespace ml {

// Of the steps that led to these rows of a backtest.
Performance performance_of(const Backtest& backtest, Span rows, double periods_per_year);

// The position's value as a share of equity.
inline double exposure_of(const BacktestRow& row) {
  return row.position == 0 ? 0 : 1 - (row.cash / row.equity);
}

}  // namespace ml
