#pragma once

#include <ml/core/models/catalog.hpp>
#include <ml/dqn/options.hpp>

#include "dqn/components.hpp"

namespace ml::dqn {

// What a Trainer and its environments will take.
Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task);

}  // namespace ml::dqn
