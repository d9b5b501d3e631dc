#pragma once

#include <memory>
#include <optional>

#include <ml/core/models/recipe.hpp>
#include <ml/core/tensor/detail/random_buffer.hpp>
#include <ml/core/training/accumulator.hpp>

#include "dqn/exploration/epsilon_greedy.hpp"
#include "dqn/learner/learner.hpp"
#include "dqn/plan.hpp"
#include "dqn/stream_schedule.hpp"

namespace ml::dqn {

inline constexpr const char* kReplayKey = "dqn.replay_capacity";
inline constexpr const char* kWidthsKey = "dqn.trunk or dqn.stream_width";

// A trainer's choices, and all that owns its buffers.
struct Components {
  // Only allocates, so that it can be a dry run: the weights and the noise are still 0. Without
  // `acting` it takes the fastest.
  static Result<Components> create(const Environment& env, const Options& options,
                                   const Execution& execution, std::optional<Acting> acting = {});

  Plan plan;
  ExecutionChoice choice;
  Acting acting;
  EpsilonGreedy exploration;
  Replay replay;
  Adam adam;
  RandomBuffer noise;  // of an iteration: a row to act with, then kPasses for each batch
  LearnerSetup setup;
  std::unique_ptr<Learner> learner;
  Accumulator rewards;
  Accumulator losses;
};

// What a Trainer and its environments will take: a dry run of create(), and ATen's temporaries.
Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task);

}  // namespace ml::dqn
