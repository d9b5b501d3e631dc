#pragma once

#include <optional>
#include <vector>

#include <ml/core/optim/options.hpp>

namespace ml::ppo {

inline constexpr const char* kModelName = "ppo";

// declare() says what each field means. The defaults suit a market.
struct Options {
  std::vector<int> trunk = {64, 64};

  int horizon = 32;
  float gamma = 0.9F;
  float lambda = 0.3F;
  std::optional<float> reward_scale;

  float clip = 0.2F;
  std::optional<float> value_clip;
  float value_weight = 0.5F;
  float entropy_weight = 0.1F;
  bool normalize_advantages = true;
  std::optional<float> max_kl = 0.05F;

  int epochs = 2;
  int minibatches = 4;
  std::optional<int> accumulation;
  OptimizerOptions optimizer = {
      .learning_rate = 2e-3F, .weight_decay = 0.05F, .max_gradient_norm = 1};
};

// Defaults for tasks such as CartPole, whose rewards are exact and come late.
Options control_options();

void declare(OptionSet& set, Options& options);

}  // namespace ml::ppo
