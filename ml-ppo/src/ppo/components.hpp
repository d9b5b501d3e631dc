#pragma once

#include <memory>

#include <ml/core/models/recipe.hpp>

#include "ppo/actor_critic.hpp"

namespace ml::ppo {

// How a minibatch goes through the network.
struct MinibatchSplit {
  int count = 1;
  int rows = 0;  // in each
};

Result<MinibatchSplit> minibatch_split(const Options& options, int environments);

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

// What a Trainer of the built-in network and its environments will take.
Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task);

}  // namespace ml::ppo
