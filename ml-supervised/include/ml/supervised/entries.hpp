#pragma once

#include <vector>

#include <ml/core/models/catalog.hpp>

namespace ml::supervised {

// The forecasters, for a Catalog.
std::vector<ModelEntry> entries();

// The model "linear": see fit_linear().
ModelEntry linear_entry();

}  // namespace ml::supervised
