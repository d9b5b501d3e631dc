#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "infra/tasks/task.hpp"

namespace ml {

struct ScoredCheckpoint {
  std::shared_ptr<const Checkpoint> checkpoint;
  std::int64_t steps = 0;
  Validation validation;
};

// Where a training loop stands, apart from its trainer.
struct LoopState {
  std::int64_t planned_steps = 0;
  std::int64_t steps = 0;
  double seconds = 0;  // from the first step to the last, without the time between two processes
  ScoredCheckpoint best;
  double highest_score = 0;              // above the best's by at most the task's tolerance
  ScoredCheckpoint last;                 // that was validated
  std::deque<ScoredCheckpoint> pending;  // whose validation has not been counted yet
  int validations_since_best = 0;
  bool has_learned = false;
  bool is_finished = false;

  // Both keep it under names that no trainer uses.
  void put_into(Checkpoint& saved) const;
  static Result<LoopState> take_from(Checkpoint& saved);
};

}  // namespace ml
