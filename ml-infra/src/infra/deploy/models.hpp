#pragma once

#include <memory>

#include <ml/core/training/catalog.hpp>
#include <ml/runtime/bundle.hpp>

namespace ml {

// A bundle's model, after a check that it reads the bundle's features.
Result<std::unique_ptr<Model>> model_in(const runtime::Bundle& bundle, const Catalog& catalog);

}  // namespace ml
