#include <algorithm>
#include <cmath>

#include <ml/base/statistics/returns.hpp>

#include "base/market/backtest/simulation.hpp"

namespace ml {

std::vector<double> returns_of(std::span<const BacktestRow> rows) {
  std::vector<double> returns(rows.size() - 1);
  for (std::size_t i = 0; i < returns.size(); ++i) {
    returns[i] = (rows[i + 1].equity - rows[i].equity) / rows[i].equity;
  }
  return returns;
}

// All that interest leaves of a flat account's return is rounding, which has no Sharpe ratio.
std::vector<double> excess_returns_of(std::span<const BacktestRow> rows) {
  std::vector<double> returns = returns_of(rows);
  for (std::size_t i = 0; i < returns.size(); ++i) {
    returns[i] -= rows[i + 1].cash_return;
    if (std::abs(returns[i]) < 1e-15) returns[i] = 0;
  }
  return returns;
}

Performance performance_of(const Backtest& backtest, Span rows, double periods_per_year) {
  const auto own = rows.of(backtest.rows);
  const auto steps = Span{std::max<std::int64_t>(rows.begin - 1, 0), rows.end}.of(backtest.rows);
  const ReturnStatistics total = summarize_returns(returns_of(steps), periods_per_year);
  const ReturnStatistics excess = summarize_returns(excess_returns_of(steps), periods_per_year);
  std::int64_t trades = 0;
  for (const BacktestRow& row : own) trades += row.trades;
  return {.bars = rows.size(),
          .net_log_return = std::log(steps.back().equity / steps.front().equity),
          .sharpe = excess.sharpe,
          .sortino = excess.sortino,
          .calmar = total.calmar,
          .max_drawdown = total.max_drawdown,
          .trades = trades,
          .breaches = std::ranges::count_if(own, &BacktestRow::breached),
          .halted_bars = std::ranges::count_if(own, &BacktestRow::halted)};
}

}  // namespace ml
