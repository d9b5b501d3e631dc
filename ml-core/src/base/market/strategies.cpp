#include <ml/base/market/strategies.hpp>

#include <utility>

#include <ml/base/market/agent.hpp>

namespace ml {

StrategyFactory policy_strategy(Policy policy) {
  return [policy = std::move(policy)](const Market& market) -> Result<Strategy> {
    ML_ASSIGN_OR_RETURN(Agent agent, Agent::create(policy, market.observation_size()));
    return Strategy([agent = std::move(agent)](const Situation& situation) mutable {
      return agent.advise(situation).action;
    });
  };
}

StrategyFactory copies_of(Strategy strategy) {
  return [strategy = std::move(strategy)](const Market&) -> Result<Strategy> { return strategy; };
}

Strategy delayed(const Backtest& prompt, int bars) {
  std::vector<FactoredAction> actions(bars);
  actions.reserve(prompt.rows.size() + bars);
  for (const BacktestRow& row : prompt.rows)
    actions.push_back(FactoredAction::from_index(row.action));
  return [actions = std::move(actions), next = std::size_t{0}](const Situation&) mutable {
    return actions.at(next++);
  };
}

}  // namespace ml
