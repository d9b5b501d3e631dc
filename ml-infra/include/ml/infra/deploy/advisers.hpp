#pragma once

#include <ml/core/training/catalog.hpp>
#include <ml/runtime/adviser.hpp>

namespace ml {

// For TraderOptions: lets a trader ask any model of the catalog, forecasters too. Those run in
// LibTorch on the CPU, and allocate.
runtime::AdviserFactory advisers_from(Catalog catalog);

}  // namespace ml
