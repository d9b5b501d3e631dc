#include <ml/runtime/strategy_loader.hpp>

#include <utility>

#include <ml/base/market/backtest/policy_strategy.hpp>

namespace ml::runtime {

Result<Strategy> load_policy_strategy(const Bundle& bundle) {
  if (!holds_policy(bundle.weights)) {
    return error(ErrorKind::kCheckpoint, "the model '", bundle.model, "' needs LibTorch;",
                 " use mltrade predict or serve, or ml::advisers_from()");
  }
  ML_ASSIGN_OR_RETURN(Policy policy, policy_in(bundle.weights));
  Result<Strategy> strategy = strategy_of(std::move(policy), bundle.observation_size());
  if (strategy.ok()) return strategy;
  return error(ErrorKind::kCheckpoint, message_of(strategy.status()));
}

}  // namespace ml::runtime
