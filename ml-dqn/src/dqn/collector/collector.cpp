#include "dqn/collector/collector.hpp"

#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/state.hpp>

#include "dqn/collector/kernels.hpp"

namespace ml::dqn {

Collector::Collector(std::shared_ptr<Environment> env, Schedule epsilon, std::uint64_t seed)
    : env_(std::move(env)),
      epsilon_(epsilon),
      random_(seed, Stream::kExploration),
      branch_sizes_(at::tensor(env_->spec().branches).to(env_->device())),
      steps_(at::zeros({env_->spec().count}, at::device(env_->device()).dtype(at::kLong))),
      rewards_(env_->buffers().earned) {
  env_->reset();
}

void Collector::step(Replay& replay) {
  const EnvBuffers& buffers = env_->buffers();
  if (epsilon_.first > 0 || epsilon_.last > 0) {
    launch(env_->device(), env_->spec().count,
           Explore{.random = random_,
                   .epsilon = epsilon_,
                   .branches = static_cast<int>(branch_sizes_.numel()),
                   .actions = env_->spec().actions(),
                   .branch_sizes = branch_sizes_.data_ptr<int>(),
                   .mask = buffers.mask.data_ptr<std::uint8_t>(),
                   .steps = steps_.data_ptr<std::int64_t>(),
                   .action = buffers.action.data_ptr<int>()});
  }
  replay.record_choice(buffers);
  env_->step();
}

void Collector::declare(State& state) const {
  state.add_part("environment", *env_);
  state.add("collector.steps", steps_);
}

}  // namespace ml::dqn
