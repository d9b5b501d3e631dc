#pragma once

#include <vector>

#include <ml/core/models/catalog.hpp>

namespace ml::supervised {

// The forecasters, for a Catalog.
std::vector<ModelEntry> entries();

}  // namespace ml::supervised
