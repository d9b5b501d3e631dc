#pragma once

#include <ml/core/training/registry.hpp>

namespace ml {

// The models that come with mltrade. Add your own, and pass the result to train() and evaluate().
Registry default_catalog();

}  // namespace ml
