#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <ml/core/optim/options.hpp>
#include <ml/direct/learner/objective.hpp>

namespace ml::direct {

inline constexpr const char* kModelName = "direct";

// declare() says what each field means.
struct Options {
  Objective objective = Objective::kMeanVariance;
  std::vector<int> trunk = {32, 32};
  bool warm_start = true;
  std::optional<float> band;
  int windows = 32;
  int window_bars = 128;
  double shrinkage = 0.75;
  OptimizerOptions optimizer = {.learning_rate = 1e-3F, .weight_decay = 4, .max_gradient_norm = 1};

  // The network reads only the features that the regression uses. A run sets it by features.select.
  bool selects_inputs = true;
};

void declare(OptionSet& set, Options& options);

}  // namespace ml::direct
