#pragma once

#include <ml/core/models/catalog.hpp>

namespace ml::ppo {

// The model "ppo", for a Catalog.
ModelEntry entry();

}  // namespace ml::ppo
