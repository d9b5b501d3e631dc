#pragma once

#include <array>
#include <string_view>

#include <ml/dqn/options.hpp>

namespace ml::bench {

// An iteration is a step in every environment, and then `updates` updates.
struct Workload {
  std::string_view name;
  int environments;
  int batch;
  int updates;
};

inline constexpr std::array kWorkloads = {
    Workload{.name = "dqn", .environments = 8192, .batch = 1024, .updates = 8},
    Workload{.name = "dqn-small", .environments = 256, .batch = 256, .updates = 1},
};

// The network and the hyperparameters of the PyTorch and JAX peers. No default counts.
inline dqn::Options options_for(const Workload& workload) {
  return {.head = dqn::Head::kCategorical,
          .trunk = {256, 256},
          .stream_width = 128,
          .atoms = 51,
          .value_range = 10,
          .gamma = 0.99F,
          .n_step = 3,
          .target = dqn::Target::kOwn,
          .target_rate = 0.005F,
          .scale_trunk_gradient = false,
          .regime_weights = false,
          .epsilon = 0,
          .final_epsilon = 0,
          .replay = dqn::Sampling::kProportional,
          .replay_capacity = 1 << 20,
          .priority_alpha = 0.6F,
          .priority_beta = 0.4F,
          .final_priority_beta = 0.4F,
          .warmup_steps = 0,
          .batch = workload.batch,
          .updates = workload.updates,
          .accumulation = 1,
          .learning_rate = 3e-4F,
          .final_rate_share = 1,
          .weight_decay = 0,
          .max_gradient_norm = 10};
}

}  // namespace ml::bench
