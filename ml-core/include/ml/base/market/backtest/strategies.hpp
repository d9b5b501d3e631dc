#pragma once

#include <functional>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/policy.hpp>

// Ways to trade the same strategy again under other conditions.
namespace ml {

// Gives a strategy that has not traded yet, for this market, or the first of a panel.
using StrategyFactory = std::function<Result<Strategy>(const Market&)>;

// One strategy's turn at an account, such as a fold of a walk-forward.
struct TradedSpan {
  Panel panel;
  Span span;
  StrategyFactory make;
  // A target may be larger than a full position. The limits on units and on gross and net exposure
  // still hold.
  bool allows_any_size = false;
};

// Runs a trained agent in fp32. It has the branches 5, 3, 3, or the exposure branch alone, and then
// the router places its orders.
StrategyFactory policy_strategy(Policy policy);

// Gives copies of `strategy`, which must hold whatever it remembers by value.
StrategyFactory copies_of(Strategy strategy);

// Takes each target of a backtest some bars later. To ask its strategy again would not do: that
// would not know of the order that waits, and so would undo it.
Strategy delayed(const Backtest& original, int bars = 1);
// The same with a delay for each instrument.
Strategy delayed(const Backtest& original, std::span<const int> bars);

// A policy on a market whose observations have this size. It has the branches 5, 3, 3, or the
// exposure branch alone, and then the router places its orders. It runs in fp32 and allocates
// nothing, and its copies share the weights.
Result<Strategy> strategy_of(Policy policy, int observation_size);

// The mean_strategy() of one or more.
Result<Strategy> strategy_of(std::vector<Policy> members, int observation_size);

}  // namespace ml
