#pragma once

#include <filesystem>
#include <memory>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/summary.hpp>

#include "infra/runs/provenance.hpp"
#include "infra/text/json.hpp"

namespace ml {

// A run that has finished.
struct SavedRun {
  RunConfig config;
  Json summary;
  TrainingRecord training;
  Checkpoint best;
  std::unique_ptr<Model> model;
  Provenance provenance;  // of a run on a market

  bool is_on_table() const { return config.options.forecast.input == ForecastInput::kTable; }

  // It was never tested, and its summary has the verdict of the walk-forward around it.
  bool is_final() const { return summary.contains("verdict_of"); }
};

// The run that a study stands for: the winner of tune, or the final run of walkforward. Any other
// folder stands for itself.
Result<std::filesystem::path> run_of(const std::filesystem::path& folder);

Result<SavedRun> open_run(const std::filesystem::path& run, const Catalog& catalog);

}  // namespace ml
