#pragma once

#include <ml/core/models/catalog.hpp>

namespace ml {

// The models that come with mltrade. Add your own, and pass the result to train() and evaluate().
Catalog default_catalog();

}  // namespace ml
