#pragma once

#include <ml/core/models/catalog.hpp>

namespace ml::dqn {

// The model "dqn", for a Catalog.
ModelEntry entry();

}  // namespace ml::dqn
