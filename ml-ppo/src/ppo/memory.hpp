#pragma once

#include <ml/core/models/catalog.hpp>
#include <ml/ppo/options.hpp>

namespace ml::ppo {

// The parts name these settings.
inline constexpr const char* kEnvironmentsKey = "ppo.environments";
inline constexpr const char* kMinibatchKey = "a minibatch's rows, by raising ppo.accumulation";

// What a Trainer of the built-in network and its environments will take.
Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task);

}  // namespace ml::ppo
