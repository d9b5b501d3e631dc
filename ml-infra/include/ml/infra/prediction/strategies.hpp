#pragma once

#include <ml/core/models/catalog.hpp>
#include <ml/runtime/strategy_loader.hpp>

namespace ml {

// A Policy needs no entry in the catalog.
Result<std::unique_ptr<Model>> load_model(const runtime::Bundle& bundle, const Catalog& catalog);

// For TraderOptions::make_adviser: lets a trader ask any model of the catalog, forecasters too.
// Those run in LibTorch on the CPU, and allocate.
runtime::StrategyLoader advisers_from(Catalog catalog);

}  // namespace ml
