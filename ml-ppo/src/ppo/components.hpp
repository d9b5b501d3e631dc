#pragma once

#include <memory>

#include "ppo/actor_critic.hpp"

namespace ml::ppo {

// All that owns a trainer's buffers.
struct Components {
  // Resets the environments. This can be a dry run.
  static Result<Components> create(const std::shared_ptr<Environment>& env, ActorCritic model,
                                   const Options& options, const Execution& execution);

  ActorCritic model;
  Rollout rollout;
  Adam adam;
  LearnerSetup setup;
  std::unique_ptr<Learner> learner;
  at::Tensor totals;  // [kStatistics + 1] fp64: what KlStop adds up
};

}  // namespace ml::ppo
