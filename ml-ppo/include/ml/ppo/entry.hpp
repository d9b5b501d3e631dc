#pragma once

#include <ml/core/training/catalog.hpp>

namespace ml::ppo {

// The model "ppo", for a Catalog.
ModelEntry entry();

}  // namespace ml::ppo
