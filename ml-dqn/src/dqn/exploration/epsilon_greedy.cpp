#include "dqn/exploration/epsilon_greedy.hpp"

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/state.hpp>

#include "dqn/exploration/kernels.hpp"

namespace ml::dqn {

EpsilonGreedy::EpsilonGreedy(const Environment& env, Schedule epsilon, std::uint64_t seed)
    : env_(env.buffers()),
      epsilon_(epsilon),
      random_(seed, Stream::kExploration),
      branch_sizes_(make_buffer(at::tensor(env.spec().branches), env.device())),
      steps_(make_buffer({env.spec().count}, at::kLong, env.device())) {}

void EpsilonGreedy::explore() {
  if (epsilon_.first == 0 && epsilon_.last == 0) return;
  launch(steps_.device(), static_cast<int>(steps_.numel()),
         Explore{.random = random_,
                 .epsilon = epsilon_,
                 .branches = static_cast<int>(branch_sizes_.numel()),
                 .actions = static_cast<int>(env_.mask.size(1)),
                 .branch_sizes = branch_sizes_.data_ptr<int>(),
                 .mask = env_.mask.data_ptr<std::uint8_t>(),
                 .steps = steps_.data_ptr<std::int64_t>(),
                 .action = env_.action.data_ptr<int>()});
}

void EpsilonGreedy::declare(State& state) const { state.add("steps", steps_); }

}  // namespace ml::dqn
