#pragma once

#include <functional>

#include <ml/infra/training/observer.hpp>

#include "infra/monitoring/reporter.hpp"
#include "infra/training/training.hpp"

namespace ml {

class RunWriter;

struct LoopPlan {
  const Catalog& catalog;
  RunWriter* writer = nullptr;  // without one nothing is written
  Reporter* reporter = nullptr;

  // Sees each validation, in order. False ends training as an early stop does.
  std::function<bool(const ScoredCheckpoint&)> continues = [](const ScoredCheckpoint&) {
    return true;
  };
};

// Trains from `state` to its planned steps or to an early stop. A new training starts from
// {.planned_steps = training.planned_steps()}. The clock decides when states are saved, and nothing
// else.
Result<LoopState> run_training_loop(const Training& training, LoopState state, const LoopPlan& plan,
                                    const RunObserver& observer);

}  // namespace ml
