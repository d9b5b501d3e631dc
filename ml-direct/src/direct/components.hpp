#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include <ml/core/memory/estimate.hpp>
#include <ml/core/models/recipe.hpp>
#include <ml/core/training/accumulator.hpp>
#include <ml/direct/options.hpp>

#include "direct/learner/learner.hpp"

namespace ml::direct {

// What decides the shapes of a trainer's buffers, beside its options.
struct Dimensions {
  std::int64_t bars = 0;  // that can be traded; of a panel, its times
  int inputs = 0;
  int outputs = 0;
  int instruments = 1;

  // Those whose returns one stretch of a batch adds up. The rest take their turn in others.
  int in_stretch() const { return std::min(instruments, 256); }
};

// A window's length on a span of this many bars, of which the last two cannot be traded.
Result<int> window_bars_for(const Options& options, std::int64_t span_bars);

// All that a trainer keeps on its device. The weights and the bars are still 0.
struct Components {
  static Result<Components> create(const Options& options, Dimensions sizes, Device device,
                                   const Execution& execution);

  LearnerSetup setup;
  Adam adam;
  at::Tensor features;  // [instruments * bars, inputs]
  at::Tensor draws;     // [windows] int64
  Accumulator moments;
  Dimensions sizes;
};

std::unique_ptr<Learner> make_learner(LearnerSetup setup);

// As if the network read every feature, since its inputs are not chosen yet.
Result<MemoryEstimate> estimate_memory(const Options& options, const Task& task);

}  // namespace ml::direct
