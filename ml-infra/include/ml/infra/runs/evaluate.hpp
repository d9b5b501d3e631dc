#pragma once

#include <filesystem>

#include <ml/core/training/catalog.hpp>
#include <ml/infra/config/settings.hpp>
#include <ml/infra/runs/summary.hpp>

namespace ml {

// Scores a finished run's best checkpoint again, on the CPU. It writes a page to `report`, if that
// names a new file, and notes the look where a run without a test gets its first. Nothing else.
//
// `changes` may set keys under account, instrument, costs, orders and data. With data.file or
// data.symbol among them, all of that data is scored, as the run's normaliser shows it. Otherwise
// the run's test span is, and it is an error if the run's data has changed.
Result<RunSummary> evaluate(const std::filesystem::path& run, const Catalog& catalog,
                            const Settings& changes = {}, const std::filesystem::path& report = {});

}  // namespace ml
