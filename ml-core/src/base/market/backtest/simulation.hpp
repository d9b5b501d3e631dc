#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <ml/base/market/backtest/strategies.hpp>
#include <ml/base/market/portfolio/portfolio.hpp>

#include "base/market/backtest/long_market.hpp"

// The loop behind every backtest.
namespace ml {

// Multiplies fees, spread and impact. Carry and a maker's rebate stay as they are.
Stress cost_multiple(double multiple);

struct SimulationOptions {
  std::uint64_t seed = 0;
  Stress stress;
  std::optional<Weights> weights;  // as a Baseline's
  // False leaves out the orders, the instruments and the warnings, which take time and memory.
  bool keeps_details = true;
  std::vector<MarketPeriod>* market = nullptr;  // gets an entry for each step
  const QuoteReplay* replay = nullptr;          // fills the orders, in place of the bars
};

// One account trades the spans in turn, and keeps its equity, positions and loss limits from each
// to the next. They must be in order of time, without overlap, and of the same instruments.
Result<Backtest> simulate(std::span<const TradedSpan> spans, const SimulationOptions& options);

// The same spans, all traded by this one object, which must outlive them.
std::vector<TradedSpan> traded_by(const Strategy& strategy, std::span<const TradedSpan> spans);

double periods_per_year(std::span<const TradedSpan> spans);

// Of the steps that led to these rows of a backtest.
Performance performance_of(const Backtest& backtest, Span rows, double periods_per_year);

// Where the orders show that the account does not fit the data.
std::vector<std::string> order_warnings(std::span<const OrderRecord> orders);

}  // namespace ml
