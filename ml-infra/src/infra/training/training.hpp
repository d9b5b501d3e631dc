#pragma once

#include <cstdint>
#include <memory>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/evaluation/summary.hpp>

#include "infra/tasks/task.hpp"
#include "infra/training/loop_state.hpp"

namespace ml {

// A trainer, with what it trains in and is scored on. None of it needs a folder.
struct Training : OpenTask {
  Device device;
  std::unique_ptr<GuardedTrainer> trainer;

  // The sizing's, rounded up to whole iterations.
  std::int64_t planned_steps() const;
};

// Its configuration also says how the trainer runs.
Result<Training> start_training(OpenTask open, Device device);

TrainingRecord record_of(const Training& training, const LoopState& finished);

}  // namespace ml
