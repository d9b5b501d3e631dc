#include <ml/base/market/backtest/strategies.hpp>

#include <utility>

#include <ml/base/market/backtest/policy_strategy.hpp>

namespace ml {

StrategyFactory policy_strategy(Policy policy) {
  return [policy = std::move(policy)](const Market& market) {
    return strategy_of(policy, market.observation_size());
  };
}

StrategyFactory copies_of(Strategy strategy) {
  return [strategy = std::move(strategy)](const Market&) -> Result<Strategy> { return strategy; };
}

Strategy delayed(const Backtest& prompt, int bars) {
  std::vector<Target> targets(bars);
  targets.reserve(prompt.rows.size() + bars);
  for (const BacktestRow& row : prompt.rows) {
    targets.emplace_back(Target::of(FactoredAction::from_index(row.action))).exposure =
        row.exposure;
  }
  return [targets = std::move(targets), next = std::size_t{0}](const Situation&) mutable {
    return targets.at(next++);
  };
}

}  // namespace ml
