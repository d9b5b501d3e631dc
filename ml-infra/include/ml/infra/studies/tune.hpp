#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/search/space.hpp>
#include <ml/infra/evaluation/trial.hpp>
#include <ml/infra/studies/cluster.hpp>
#include <ml/infra/training/train.hpp>

namespace ml {

struct TuneSummary {
  std::filesystem::path folder;
  SearchSpace space;
  std::vector<Trial> trials;  // by number
  std::size_t best = 0;
  std::int64_t planned_steps = 0;  // of a trial
  double seconds = 0;              // of this call

  // Of the validation span, which all trials saw. Empty where a model does not trade.
  std::optional<double> dsr;
  std::optional<double> pbo;

  RunSummary winner;  // with the verdict: its one look at the test span
  std::vector<std::string> warnings;
};

// Searches for the configuration that is best on the validation span, scores that once on the test
// span and writes the study's folder. `settings` are a run's, with keys under tune, space and
// study. To resume, they need only name what changes.
//
//   ML_ASSIGN_OR_RETURN(auto study, tune({{"data.file", "es.csv"}, {"tune.trials", "200"}},
//                                        default_catalog(), {.folder = "runs/es-study"}));
Result<TuneSummary> tune(const Settings& settings, const Catalog& catalog,
                         const Destination& destination = {}, const RunObserver& observer = {},
                         Cluster* cluster = nullptr);

// One object, as summary.json holds it.
std::string to_json(const TuneSummary& summary);
std::string to_text(const TuneSummary& summary);

}  // namespace ml
