#pragma once

#include <ml/core/models/catalog.hpp>
#include <ml/ppo/options.hpp>

#include "ppo/learner/learner.hpp"

namespace ml::ppo {

// What a Trainer of the built-in network and its environments will take.
Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task);

}  // namespace ml::ppo
