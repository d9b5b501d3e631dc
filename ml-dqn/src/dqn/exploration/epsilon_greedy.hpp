#pragma once

#include <cstdint>

#include <ml/base/random.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/optim/schedule.hpp>

namespace ml::dqn {

// Epsilon-greedy exploration on the environments' device, for any branch sizes.
class EpsilonGreedy {
 public:
  // `epsilon` runs over the steps of one environment.
  EpsilonGreedy(const Environment& env, Schedule epsilon, std::uint64_t seed);

  // Replaces some of the actions in the environments' buffers with random legal ones.
  void explore();

  void declare(State& state) const;

 private:
  EnvBuffers env_;
  Schedule epsilon_;
  Random random_;
  at::Tensor branch_sizes_;
  at::Tensor steps_;
};

}  // namespace ml::dqn
