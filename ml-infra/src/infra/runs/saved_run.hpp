#pragma once

#include <filesystem>
#include <memory>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/summary.hpp>

#include "infra/runs/provenance.hpp"

namespace ml {

// A run that has finished.
struct SavedRun {
  RunConfig config;
  TrainingRecord training;
  Checkpoint best;
  std::unique_ptr<Model> model;
  Provenance provenance;  // of a run on a market

  bool is_on_table() const { return config.options.forecast.input == ForecastInput::kTable; }
};

Result<SavedRun> open_run(const std::filesystem::path& run, const Catalog& catalog);

}  // namespace ml
