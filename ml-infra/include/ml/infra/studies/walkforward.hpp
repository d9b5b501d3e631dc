#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/infra/report/report.hpp>
#include <ml/infra/studies/cluster.hpp>
#include <ml/infra/training/train.hpp>

namespace ml {

struct WalkForwardSummary {
  std::filesystem::path folder;
  std::string model;
  std::vector<std::uint64_t> seeds;
  std::vector<FoldResult> folds;
  std::vector<Performance> joined;  // one for each seed
  std::int64_t planned_steps = 0;   // of one training
  double seconds = 0;               // of this call

  Scorecard score;  // of the median seed's joined spans, with the verdict

  // With walkforward.final: the run that was trained on the latest window, and never tested.
  std::optional<std::filesystem::path> final_run;
  std::vector<std::string> warnings;
};

// Cuts the test span into folds, trains for each on earlier bars alone, and judges the folds
// joined. `settings` are a run's, with keys under walkforward and study. Unless they say otherwise,
// split.test is 0.5 and split.validation 0.1. To resume, they need only name what changes.
Result<WalkForwardSummary> walk_forward(const Settings& settings, const Catalog& catalog,
                                        const Destination& destination = {},
                                        const RunObserver& observer = {},
                                        Cluster* cluster = nullptr);

// One object, as summary.json holds it.
std::string to_json(const WalkForwardSummary& summary);
std::string to_text(const WalkForwardSummary& summary);

}  // namespace ml
