#pragma once

#include <filesystem>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/evaluation/summary.hpp>
#include <ml/infra/storage/destination.hpp>
#include <ml/infra/training/observer.hpp>

namespace ml {

// The settings of the run that `resume` would go on with, to put your own after. They leave the
// device, the path and the precision open. There are none where there is no run.
Result<Settings> settings_to_resume(const std::filesystem::path& folder);

// Trains, keeps the checkpoint that is best on the validation span, scores it once on the test
// span and writes the run folder. Nothing is written until the trainer exists, and a run that is
// to be replaced stays whole until the new one has finished.
//
//   const Catalog catalog = default_catalog();
//   ML_ASSIGN_OR_RETURN(auto config, configure({{"data.file", "es.csv"}}, catalog));
//   ML_ASSIGN_OR_RETURN(auto summary, train(std::move(config), catalog, {.folder = "runs/es"}));
Result<RunSummary> train(RunConfig config, const Catalog& catalog,
                         const Destination& destination = {}, const RunObserver& observer = {});

}  // namespace ml
