#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <ml/core/optim/options.hpp>
#include <ml/dqn/learner/kinds.hpp>

namespace ml::dqn {

inline constexpr const char* kModelName = "dqn";

enum class Sampling : std::uint8_t { kUniform, kProportional, kRank };

// declare() says what each field means. Empty ones are fitted to the environments. The defaults
// are all of Rainbow, for a market with a strong signal and all three branches.
struct Options {
  Head head = Head::kAuto;
  std::vector<int> trunk = {64, 64};
  int stream_width = 32;
  std::optional<int> atoms;
  std::optional<float> value_range;
  std::optional<int> quantiles;
  std::optional<int> target_quantiles;
  std::optional<float> huber_delta;
  float cvar = 1;
  bool branching = true;
  bool dueling = true;
  bool noisy = true;
  bool regime_heads = false;

  float gamma = 0.9F;
  int n_step = 1;
  bool double_q = true;
  Target target = Target::kOwn;
  float target_rate = 0.01F;
  bool scale_trunk_gradient = false;
  bool regime_weights = true;
  std::optional<float> epsilon;
  std::optional<float> final_epsilon;

  Sampling replay = Sampling::kProportional;
  std::optional<std::int64_t> replay_capacity;
  float priority_alpha = 0.6F;
  float priority_beta = 0.4F;
  float final_priority_beta = 1;
  std::int64_t warmup_steps = 2048;

  std::optional<int> batch;
  std::optional<int> updates;
  std::optional<int> accumulation;
  OptimizerOptions optimizer = {.learning_rate = 2e-3F, .weight_decay = 0.4F};
};

// A run's defaults on bars: for a screened market with the router, where a reward is mostly noise.
Options market_options();

// Defaults for tasks such as CartPole, whose rewards are exact and come late.
Options control_options();

void declare(OptionSet& set, Options& options);

}  // namespace ml::dqn
