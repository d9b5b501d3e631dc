#pragma once

#include <filesystem>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/evaluation/summary.hpp>

namespace ml {

// As evaluate(), for a folder that backtest_exposures() wrote.
Result<RunSummary> evaluate_exposures(const std::filesystem::path& folder, const Catalog& catalog,
                                      const Settings& changes, const std::filesystem::path& report);

}  // namespace ml
