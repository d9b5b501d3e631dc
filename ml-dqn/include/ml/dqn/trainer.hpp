#pragma once

#include <memory>

#include <ml/core/env/environment.hpp>
#include <ml/core/training/trainable.hpp>
#include <ml/dqn/options.hpp>

namespace ml::dqn {

// Branching Rainbow DQN: dueling distributional heads, noisy layers, double Q, n-step returns and
// prioritized replay, all on the environment's device. An iteration steps every environment once
// and then takes `updates` updates. On CUDA, but for the reference path, that is one graph launch.
class Trainer final : public GuardedTrainer {
 public:
  // Resets the environments, and steps them from then on.
  static Result<Trainer> create(std::shared_ptr<Environment> env, const Options& options = {},
                                const Execution& execution = {});

 private:
  using GuardedTrainer::GuardedTrainer;
};

}  // namespace ml::dqn
