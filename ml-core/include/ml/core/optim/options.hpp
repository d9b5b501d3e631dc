#pragma once

#include <cstdint>
#include <string_view>

#include <ml/core/device/execution.hpp>
#include <ml/core/optim/schedule.hpp>

namespace ml {

class OptionSet;
struct AdamOptions;

// What users set of a trainer's Adam. declare() says what each field means.
struct OptimizerOptions {
  float learning_rate = 1e-3F;
  float final_rate_share = 0.02F;
  Decay rate_decay = Decay::kLinear;
  float weight_decay = 0;
  float max_gradient_norm = 10;
};

// Under keys that start with `model` and a dot.
void declare(OptionSet& set, std::string_view model, OptimizerOptions& options);

// The learning rate falls over `updates`, or stays where that is 0.
AdamOptions adam_options(const OptimizerOptions& options, std::int64_t updates,
                         Precision precision);

}  // namespace ml
