#pragma once

#include <span>
#include <string>

#include <ml/infra/data/inspect.hpp>

namespace ml::data {

// inspect() with data.symbols.
Result<Inspection> inspect_panel(const std::filesystem::path& path, const DataOptions& options,
                                 InspectOptions more);

// A line for each instrument, or nothing where there are none.
std::string coverage_table(std::span<const SymbolCoverage> instruments);

}  // namespace ml::data
