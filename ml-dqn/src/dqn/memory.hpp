#pragma once

#include <ml/core/models/catalog.hpp>
#include <ml/dqn/options.hpp>

namespace ml::dqn {

// The parts name these settings.
inline constexpr const char* kReplayKey = "dqn.replay_capacity";
inline constexpr const char* kBatchKey = "dqn.batch";
inline constexpr const char* kEnvironmentsKey = "dqn.environments";

// What a Trainer and its environments will take.
Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task);

}  // namespace ml::dqn
