#include <ml/base/market/backtest/strategies.hpp>

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/base/market/backtest/ensemble.hpp>

namespace ml {

Result<ScoreLayout> layout_of(const PolicyHead& head) {
  if (head.exposure) return ScoreLayout::kExposure;
  if (head.branches == std::vector{kExposures}) return ScoreLayout::kRouted;
  if (std::ranges::equal(head.branches, kActionBranches)) {
    return head.joint ? ScoreLayout::kJoint : ScoreLayout::kBranches;
  }
  return error(ErrorKind::kShape, "a policy for a market needs the branches 5, 3, 3, or 5 alone");
}

Result<Strategy> strategy_of(Policy policy, int observation_size) {
  if (policy.observation_size != observation_size) {
    return error(ErrorKind::kShape, "the policy reads ", policy.observation_size,
                 " numbers, but this market's observations have ", observation_size);
  }
  ML_ASSIGN_OR_RETURN(const ScoreLayout layout, layout_of(policy.head));
  ML_ASSIGN_OR_RETURN(PolicyRunner runner, PolicyRunner::create(std::move(policy)));
  return Strategy([runner = std::move(runner), layout](std::span<const Situation> situations,
                                                       std::span<Target> targets) mutable {
    std::ranges::transform(situations, targets.begin(), [&](const Situation& situation) {
      const auto scores = runner.scores(situation.observation, situation.now.regime);
      const std::optional<ExposureRule>& rule = runner.policy().head.exposure;
      return rule ? follow(*rule, scores.front(), situation)
                  : target_from(scores.data(), layout, situation);
    });
  });
}

Result<Strategy> strategy_of(std::vector<Policy> members, int observation_size) {
  std::vector<Strategy> strategies;
  for (Policy& member : members) {
    ML_ASSIGN_OR_RETURN(strategies.emplace_back(),
                        strategy_of(std::move(member), observation_size));
  }
  return mean_strategy(std::move(strategies));
}

StrategyFactory policy_strategy(Policy policy) {
  return [policy = std::move(policy)](const Market& market) {
    return strategy_of(policy, market.observation_size());
  };
}

StrategyFactory copies_of(Strategy strategy) {
  return [strategy = std::move(strategy)](const Market&) -> Result<Strategy> { return strategy; };
}

Strategy delayed(const Backtest& original, int bars) {
  return delayed(original, std::vector(original.instruments.size(), bars));
}

Strategy delayed(const Backtest& original, std::span<const int> bars) {
  const auto queues = std::make_shared<std::vector<std::vector<Target>>>();
  for (const InstrumentRecord& own : original.instruments) {
    std::vector<Target>& targets = queues->emplace_back(bars[queues->size()]);
    std::ranges::transform(own.rows, std::back_inserter(targets), &InstrumentRow::asked);
  }
  return [queues, next = std::size_t{0}](const Situation& situation) mutable {
    const std::vector<Target>& targets = queues->at(situation.instrument);
    return next < targets.size() ? targets[next++] : Target();
  };
}

}  // namespace ml
