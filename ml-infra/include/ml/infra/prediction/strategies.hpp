#pragma once

#include <ml/core/models/catalog.hpp>
#include <ml/runtime/strategy_loader.hpp>

namespace ml {

// For TraderOptions::make_adviser: lets a trader ask any model of the catalog, forecasters too.
// Those run in LibTorch on the CPU, and allocate.
runtime::StrategyLoader advisers_from(Catalog catalog);

}  // namespace ml
