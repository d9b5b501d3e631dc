#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <ml/base/market/backtest/strategies.hpp>

// The loop behind every backtest.
namespace ml {

// What one step is given.
struct StepInputs {
  Target target;
  Rules<double> rules;
  MarketBar<double> now;
  MarketBar<double> next;
  const AccountState<double>& account;
  const PositionState<double>& position;
  std::size_t row;  // of `next`, in the backtest
};

// Makes a step harsher. The strategy has decided by then, and is not told.
using Stress = std::function<void(StepInputs&)>;

// Multiplies fees, spread and impact. Carry and a maker's rebate stay as they are.
Stress cost_multiple(double multiple);

// One account trades the spans in turn, and keeps its equity, position and loss limits from each to
// the next. They must be in order of time, without overlap.
Result<Backtest> simulate(std::span<const TradedSpan> spans, std::uint64_t seed,
                          const Stress& stress = {});

// The same spans, all traded by this one object, which must outlive them.
std::vector<TradedSpan> traded_by(const Strategy& strategy, std::span<const TradedSpan> spans);

// A market's bar as seen from the close of `now`, which need not be the bar before it.
MarketBar<double> bar_after(const MarketBar<double>& now, const Market& market, std::int64_t index);

double periods_per_year(std::span<const TradedSpan> spans);

// Of the steps that led to these rows of a backtest.
Performance performance_of(const Backtest& backtest, Span rows, double periods_per_year);

// The position's value as a share of equity.
inline double exposure_of(const BacktestRow& row) {
  return row.position == 0 ? 0 : 1 - (row.cash / row.equity);
}

}  // namespace ml
