#pragma once

#include <filesystem>

#include <ml/core/models/catalog.hpp>
#include <ml/infra/config/settings.hpp>
#include <ml/infra/evaluation/summary.hpp>

namespace ml {

// Scores a finished run's best checkpoint again, on the CPU. It notes the look in the user's
// ledger, and in the run's folder only where a run without a test gets its first. It writes a page
// to `report`, if that names a new file.
//
// A study of tune stands for its winner. A walk-forward, and its final run, stand for its folds on
// their own data, and for the final run on any other.
//
// `changes` may set keys under account, sizing, instrument, costs, orders, data and replay. With
// data.file or data.symbol among them, all of that data is scored, as the run's normaliser shows
// it. Otherwise the run's test span is, and it is an error if the run's data has changed.
Result<RunSummary> evaluate(const std::filesystem::path& run, const Catalog& catalog,
                            const Settings& changes = {}, const std::filesystem::path& report = {});

}  // namespace ml
