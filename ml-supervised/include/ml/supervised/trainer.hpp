#pragma once

#include <memory>

#include <ml/core/models/forecaster.hpp>
#include <ml/core/training/trainable.hpp>
#include <ml/supervised/options.hpp>

namespace ml::supervised {

// Trains any of the forecasters on shuffled windows of a series, all on one device. An iteration is
// one update, and on CUDA, but for the reference path, one graph launch.
class Trainer final : public GuardedTrainer {
 public:
  // No window and no label reaches outside `series`, so give it the training rows alone.
  static Result<Trainer> create(const Series& series, const Options& options, Device device,
                                const Execution& execution = {});

 private:
  using GuardedTrainer::GuardedTrainer;
};

// From a trainer's checkpoint.
Result<std::unique_ptr<Forecaster>> load_forecaster(const Checkpoint& checkpoint,
                                                    Device device = c10::kCPU);

}  // namespace ml::supervised
