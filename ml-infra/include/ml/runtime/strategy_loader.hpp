#pragma once

#include <functional>

#include <ml/base/market/backtest/strategy.hpp>
#include <ml/runtime/bundle.hpp>

namespace ml::runtime {

using StrategyLoader = std::function<Result<Strategy>(const Bundle&)>;

// For DQN with any head, PPO, and whatever else is saved as a Policy.
Result<Strategy> load_policy_strategy(const Bundle& bundle);

}  // namespace ml::runtime
