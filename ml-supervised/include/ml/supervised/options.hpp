#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <ml/core/optim/options.hpp>
#include <ml/supervised/models.hpp>

namespace ml::supervised {

enum class Loss : std::uint8_t { kAuto, kMse, kHuber, kQuantile };
enum class InstanceNorm : std::uint8_t { kAuto, kOn, kOff };

// declare() says what each field means. What is empty or kAuto is chosen for the model and the
// data.
struct Options {
  Architecture model = DLinear{};

  std::optional<int> lookback;
  std::optional<int> horizon;
  std::optional<int> burn_in;
  InstanceNorm instance_norm = InstanceNorm::kAuto;
  std::optional<float> skip_gain;

  Loss loss = Loss::kAuto;
  float huber_delta = 1;
  std::vector<int> percentiles = {10, 50, 90};

  std::optional<int> batch;
  std::optional<int> accumulation;
  bool recompute = false;
  OptimizerOptions optimizer = {.learning_rate = describe(model).learning_rate,
                                .rate_decay = Decay::kCosine,
                                .max_gradient_norm = 1};
};

// The model's sizes and its optimizer go under its name, and the rest under "forecast".
void declare(OptionSet& set, Options& options);

}  // namespace ml::supervised
