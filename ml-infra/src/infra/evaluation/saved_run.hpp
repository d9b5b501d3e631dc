#pragma once

#include <filesystem>
#include <memory>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/evaluation/summary.hpp>

#include "infra/storage/provenance.hpp"
#include "infra/text/json.hpp"

namespace ml {

// A run that has finished.
struct SavedRun {
  Settings settings;
  RunOptions options;
  Json summary;
  TrainingRecord training;
  ModelAnalysis analysis;
  Checkpoint best;
  std::unique_ptr<Model> model;
  Provenance provenance;  // of a run on bars

  // It was never tested, and its summary has the verdict of the walk-forward around it.
  bool is_final() const { return summary.contains("verdict_of"); }
};

// The run that a study stands for: the winner of tune, or the final run of walkforward. Any other
// folder stands for itself.
Result<std::filesystem::path> run_of(const std::filesystem::path& folder);

Result<SavedRun> open_run(const std::filesystem::path& run, const Catalog& catalog);

// Whether `changes` have a trained model scored on other data than its own.
bool names_other_data(const Settings& changes);

// The options of a finished run under `changes`, which may touch nothing that training settled.
Result<RunOptions> options_after(const Settings& stored, const Settings& changes,
                                 const Catalog& catalog);

// A change of a common value is refused where an instrument has its own, which would hide it.
Status check_changes_apply(const Settings& changes, const MarketOptions& market);

// Where a result under the stored settings is not the one in the `stored` summary.
void warn_of_changed_score(const Json& stored, const Settings& changes, RunSummary& summary);

}  // namespace ml
