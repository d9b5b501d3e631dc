#include "ppo/search_space.hpp"

#include <ml/core/models/detail/agent_space.hpp>
#include <ml/ppo/options.hpp>

namespace ml::ppo {

SearchSpace search_space(Domain domain) {
  using enum Scale;
  return agent_space(
      kModelName, domain,
      {{.key = "ppo.horizon", .scale = kLogarithmic, .low = 16, .high = 64, .step = 16},
       {"ppo.lambda", kLinear, domain == Domain::kMarket ? 0.3 : 0.8, 0.98},
       {"ppo.clip", kLogarithmic, 0.05, 0.4},
       {"ppo.value_weight", kLogarithmic, 0.1, 2},
       {"ppo.entropy_weight", kLogarithmic, 1e-3, 0.05},
       one_of("ppo.normalize_advantages", {"true", "false"}),
       {"ppo.max_kl", kLogarithmic, 1e-3, 0.1},
       {"ppo.epochs", kInteger, 1, 5},
       one_of("ppo.minibatches", {"2", "4", "8", "16"})});
}

}  // namespace ml::ppo
