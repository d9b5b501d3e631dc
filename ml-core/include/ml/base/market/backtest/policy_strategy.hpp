#pragma once

#include <ml/base/market/backtest/strategy.hpp>
#include <ml/base/policy.hpp>

namespace ml {

// A policy on a market whose observations have this size. It has the branches 5, 3, 3, or the
// exposure branch alone, and then the router places its orders. It runs in fp32 and allocates
// nothing, and its copies share the weights.
Result<Strategy> strategy_of(Policy policy, int observation_size);

}  // namespace ml
