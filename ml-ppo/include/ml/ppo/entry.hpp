#pragma once

#include <ml/core/training/registry.hpp>

namespace ml::ppo {

// The model "ppo", for a Registry.
ModelEntry entry();

}  // namespace ml::ppo
