#pragma once

#include <ml/core/models/catalog.hpp>

namespace ml::direct {

ModelEntry entry();

}  // namespace ml::direct
