#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/observer.hpp>

#include "infra/runs/arena.hpp"
#include "infra/runs/run_folder.hpp"

namespace ml {

struct LoopPlan {
  std::int64_t iterations = 0;
  ValidationOptions validation;
  const Arena& arena;
  const Registry& catalog;
};

struct ScoredCheckpoint {
  std::shared_ptr<const Checkpoint> checkpoint;
  std::int64_t steps = 0;
  Validation validation;
};

struct LoopOutcome {
  ScoredCheckpoint best;
  ScoredCheckpoint last;  // that was validated
  std::int64_t steps = 0;
  double seconds = 0;                 // from the first step to the last
  std::vector<std::string> warnings;  // of the trainer's monitors
};

// Trains to the plan's end or to an early stop, and writes the metrics and the checkpoints.
// Time is only ever reported: no decision depends on it.
Result<LoopOutcome> run_training_loop(Trainable& trainer, const LoopPlan& plan,
                                      const RunFolder& folder, const RunObserver& observer);

}  // namespace ml
