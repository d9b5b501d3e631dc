#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <ml/base/market/backtest.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/observer.hpp>

#include "infra/runs/provenance.hpp"
#include "infra/runs/run_folder.hpp"

namespace ml {

struct LoopPlan {
  std::int64_t iterations = 0;
  ValidationOptions validation;
  Provenance provenance;  // goes into every checkpoint

  // Scores a checkpoint on the validation span. Several threads call it at once.
  std::function<Result<Performance>(const Checkpoint&)> validate;
};

struct ScoredCheckpoint {
  std::shared_ptr<const Checkpoint> checkpoint;
  std::int64_t steps = 0;
  Performance performance;
};

struct LoopOutcome {
  ScoredCheckpoint best;
  ScoredCheckpoint last;
  double seconds = 0;  // from the first step to the last
};

// Trains to the plan's end or to an early stop, and writes the metrics and the checkpoints.
// Time is only ever reported: no decision depends on it.
Result<LoopOutcome> run_training_loop(Trainable& trainer, const LoopPlan& plan,
                                      const RunFolder& folder, const RunObserver& observer);

}  // namespace ml
