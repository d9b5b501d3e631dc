#pragma once

#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/supervised/trainer.hpp>

#include "supervised/training/plan.hpp"
#include "support/results.hpp"

namespace ml::supervised::test {

using ml::test::must;

inline at::Tensor noise(at::IntArrayRef shape, std::uint64_t draw, float low = -1, float high = 1) {
  return random_uniform(shape, low, high, Random(7, Stream::kUser), draw);
}

// A table of two waves. Or else noise, whose first column gives the target a row later.
inline Series toy_series(bool is_table, std::int64_t rows = 400) {
  if (is_table) {
    const at::Tensor time = at::arange(rows, at::kFloat);
    return {at::stack({(time * 0.7).sin(), (time * 0.45).cos()}, 1) + (0.02 * noise({rows, 2}, 0))};
  }
  const at::Tensor inputs = noise({rows + 1, 3}, 1, -1.7F, 1.7F);
  return {inputs.slice(0, 1), inputs.slice(0, 0, rows).slice(1, 0, 1)};
}

// A model at a size that trains in a moment.
inline Options small(const Architecture& model) {
  Options options{.model = model, .lookback = 12, .horizon = 3, .batch = 16};
  options.optimizer.learning_rate = 0.02F;
  OptionSet keys;
  declare(keys, options);
  const std::string name(describe(model).name);
  for (const auto& [key, value] : {std::pair("width", "8"),
                                   {"heads", "2"},
                                   {"hidden", "12"},
                                   {"state", "4"},
                                   {"key_width", "4"},
                                   {"backbone", "12"},
                                   {"stride", "2"},
                                   {"kernel", "3"},
                                   {"dropout", "0.05"}}) {
    if (keys.find(name + "." + key).ok()) must(keys.set(name + "." + key, value));
  }
  if (auto* patched = std::get_if<PatchTst>(&options.model)) {
    patched->patch = 4;
    patched->encoder.layers = 1;
  }
  return options;
}

inline Checkpoint trained(const Series& series, const Options& options, int steps, Device device,
                          Execution execution = {.precision = Precision::kFp32}) {
  execution.planned_steps = steps;
  Trainer trainer = must(Trainer::create(series, options, device, execution));
  must(trainer.train(steps));
  return must(trainer.checkpoint());
}

}  // namespace ml::supervised::test
