#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include <ml/dqn/options.hpp>
#include <ml/ppo/options.hpp>

// The sizes, networks and hyperparameters of the PyTorch and JAX peers. No default counts.
namespace ml::bench {

struct Workload {
  std::string_view name;
  int environments;

  bool is_ppo() const { return name.starts_with("ppo"); }
  bool is_direct() const { return name == "direct"; }
};

inline constexpr std::array kWorkloads = {Workload{"dqn", 8192}, Workload{"dqn-small", 256},
                                          Workload{"ppo", 8192}, Workload{"ppo-small", 256},
                                          Workload{"direct", 0}};

inline constexpr double kGoalReward = 0.030;

inline constexpr OptimizerOptions kOptimizer = {
    .learning_rate = 3e-4F, .final_rate_share = 1, .weight_decay = 0, .max_gradient_norm = 10};

// An iteration is a step in every environment, and then 8 updates of 1,024 or one of 256.
inline dqn::Options dqn_options(const Workload& workload) {
  const int batch = std::min(workload.environments, 1024);
  return {.head = dqn::Head::kCategorical,
          .trunk = {256, 256},
          .stream_width = 128,
          .atoms = 51,
          .value_range = 10,
          .cvar = 1,
          .branching = true,
          .dueling = true,
          .noisy = true,
          .regime_heads = false,
          .gamma = 0.99F,
          .n_step = 3,
          .double_q = true,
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
          .batch = batch,
          .updates = workload.environments / batch,
          .accumulation = 1,
          .optimizer = kOptimizer};
}

inline ppo::Options ppo_options() {
  return {.trunk = {256, 256},
          .horizon = 64,
          .gamma = 0.99F,
          .lambda = 0.95F,
          .reward_scale = 1,
          .clip = 0.2F,
          .value_clip = std::nullopt,
          .value_weight = 0.5F,
          .entropy_weight = 0.01F,
          .normalize_advantages = true,
          .max_kl = std::nullopt,
          .epochs = 4,
          .minibatches = 16,
          .accumulation = 1,
          .optimizer = kOptimizer};
}

}  // namespace ml::bench
