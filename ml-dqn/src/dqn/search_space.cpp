#include <algorithm>
#include <utility>

#include <ml/core/models/detail/agent_space.hpp>

#include "dqn/learner/limits.hpp"
#include "dqn/plan.hpp"

namespace ml::dqn {
namespace {

using enum Scale;

constexpr double kMaxSteps = 8;  // of a target: a longer one would widen the gap between spans
constexpr double kMaxReplay = 1 << 22;

Dimension on_or_off(std::string key) { return one_of(std::move(key), {"true", "false"}); }

Dimension when(const Condition& condition, Dimension dimension) {
  dimension.when = condition;
  return dimension;
}

SearchSpace algorithm_dimensions(Domain domain) {
  const bool is_market = domain == Domain::kMarket;
  const Condition prioritized = {"dqn.replay", {"proportional", "rank"}};
  return {one_of("dqn.head", {"c51", "scalar", "qr"}),
          {.key = "dqn.stream_width", .scale = kLogarithmic, .low = 16, .high = 256, .step = 16},
          when({"dqn.head", {"c51"}}, {"dqn.atoms", kInteger, 11, 51}),
          when({"dqn.head", {"qr", "iqn"}}, {"dqn.quantiles", kInteger, 8, 32}),
          when({"dqn.head", {"scalar", "qr", "iqn"}}, {"dqn.huber_delta", kLogarithmic, 0.2, 6}),
          when({"dqn.head", {"c51", "qr", "iqn"}}, {"dqn.cvar", kLinear, 0.8, 1}),
          on_or_off("dqn.dueling"),
          on_or_off("dqn.noisy"),
          on_or_off("dqn.scale_trunk_gradient"),
          on_or_off("dqn.double_q"),
          {"dqn.n_step", kLogarithmic, 1, kMaxSteps},
          one_of("dqn.target", {"shared", "own"}),
          {"dqn.target_rate", kLogarithmic, 0.002, 0.1},
          {"dqn.epsilon", kLinear, 0.02, is_market ? 1 : 0.5},
          {"dqn.final_epsilon", kLinear, 0, is_market ? 1 : 0.1},
          one_of("dqn.replay", {"proportional", "uniform", "rank"}),
          when(prioritized, {"dqn.priority_alpha", kLinear, 0.1, 0.9}),
          when(prioritized, {"dqn.priority_beta", kLinear, 0.2, 0.8}),
          when(prioritized, {"dqn.final_priority_beta", kLinear, 0.6, 1})};
}

// A replay that outlasts the run, or a warm-up shorter than one step, would have no effect.
SearchSpace size_dimensions(const Options& fitted, int environments, double steps) {
  const Sizes sizes = sizes_for(fitted, environments);
  const double one_step = environments;
  const double min_replay = std::max(std::min(steps, kMaxReplay) / 16, kMaxSteps * one_step);
  const auto around = [](std::string key, int size, int step, int most) {
    const int low = std::max(size / 2 / step, 1) * step;
    return Dimension{.key = std::move(key),
                     .scale = kLogarithmic,
                     .low = static_cast<double>(low),
                     .high = static_cast<double>(std::clamp(2 * size, low + step, most)),
                     .step = static_cast<double>(step)};
  };
  return {{"dqn.replay_capacity", kLogarithmic, min_replay,
           std::max(std::min(steps, kMaxReplay), 2 * min_replay)},
          {"dqn.warmup_steps", kLogarithmic, one_step, std::max(steps / 8, 16 * one_step)},
          around("dqn.batch", sizes.batch, 32, kMaxRows),
          around("dqn.updates", sizes.updates, 1, kMaxBatches)};
}

}  // namespace

SearchSpace search_space(Domain domain, const Options& fitted, const EnvSpec& spec,
                         std::int64_t steps) {
  SearchSpace space = algorithm_dimensions(domain);
  const SearchSpace sizes = size_dimensions(fitted, spec.count, static_cast<double>(steps));
  space.insert(space.end(), sizes.begin(), sizes.end());
  if (domain == Domain::kMarket) {
    space.push_back(on_or_off("dqn.regime_weights"));
    space.push_back({"reward.turnover_penalty_bps", kLinear, 0, 2});
  }
  std::erase_if(space, [&](const Dimension& axis) {
    return axis.key == "dqn.target" && spec.branches.size() == 1;
  });
  return agent_space(kModelName, domain, std::move(space));
}

}  // namespace ml::dqn
