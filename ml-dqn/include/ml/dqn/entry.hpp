#pragma once

#include <ml/core/training/registry.hpp>

namespace ml::dqn {

// The model "dqn", for a Registry.
ModelEntry entry();

}  // namespace ml::dqn
