#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <ml/core/optim/schedule.hpp>

namespace ml {
class OptionSet;
}

namespace ml::dqn {

enum class Head : std::uint8_t { kCategorical };

// What each branch learns towards: the mixture of all branches' next distributions, or its own.
enum class Target : std::uint8_t { kShared, kOwn };

enum class Sampling : std::uint8_t { kUniform, kProportional };

// declare() says what each field means. Empty ones are fitted to the environments.
struct Options {
  Head head = Head::kCategorical;
  std::vector<int> trunk = {128, 128};
  int stream_width = 64;
  int atoms = 51;
  std::optional<float> value_range;

  float gamma = 0.9F;
  int n_step = 1;
  Target target = Target::kShared;
  float target_rate = 0.01F;
  bool scale_trunk_gradient = false;
  bool regime_weights = true;
  float epsilon = 0.3F;
  float final_epsilon = 0.1F;

  Sampling replay = Sampling::kProportional;
  std::optional<std::int64_t> replay_capacity;
  float priority_alpha = 0.6F;
  float priority_beta = 0.4F;
  float final_priority_beta = 1;
  std::int64_t warmup_steps = 2048;

  std::optional<int> batch;
  std::optional<int> updates;
  int accumulation = 1;
  float learning_rate = 1e-3F;
  float final_rate_share = 0.02F;
  Decay rate_decay = Decay::kLinear;
  float weight_decay = 0;
  float max_gradient_norm = 10;
};

void declare(OptionSet& set, Options& options);

}  // namespace ml::dqn
