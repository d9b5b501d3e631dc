#pragma once

#include <filesystem>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/observer.hpp>
#include <ml/infra/runs/summary.hpp>

namespace ml {

struct Destination {
  std::filesystem::path folder;  // a fresh one under runs/ if empty
  bool replace = false;          // a run that is already there

  // Goes on with the run that is there, or starts one if there is none. Options that are at auto
  // take the run's values; the others must be the run's, but for steps, device, path, precision,
  // data.file and the keys under checkpoint, memory, monitor and test.
  bool resume = false;
};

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
