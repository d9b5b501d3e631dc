#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <ml/core/device/executor.hpp>
#include <ml/infra/config/run_config.hpp>

#include "infra/config/study_options.hpp"
#include "infra/evaluation/look.hpp"
#include "infra/studies/outcome.hpp"
#include "infra/tasks/data_cache.hpp"

// From the trained folds of a walk-forward to its track records, for walkforward and for evaluate.
namespace ml {

inline constexpr const char* kWalkForwardCommand = "walkforward";

struct TrainedFolds {
  std::filesystem::path study;                 // which holds the weights
  std::vector<std::vector<Outcome>> outcomes;  // [seeds, folds]

  static Result<TrainedFolds> of(const std::filesystem::path& study,
                                 const std::map<std::int64_t, Outcome>& ledger,
                                 const WalkForwardOptions& options);
};

struct TradedFolds {
  std::vector<TrackRecord> seeds;           // each is one account that trades all the folds
  std::vector<std::string> weights_sha256;  // of each seed's folds together
  std::string data_sha256;
};

// It is an error if the data is not what the folds were trained on.
Result<TradedFolds> trade_folds(const TrainedFolds& trained, const MarketData& data,
                                const RunOptions& options, const Catalog& catalog,
                                Executor& executor);

// One for each seed.
std::vector<Look> looks_of(const TradedFolds& traded, const RunOptions& options);

// A walk-forward that has finished.
struct SavedWalkForward {
  Settings settings;  // of its runs
  Json summary;
  TrainedFolds folds;
};

Result<SavedWalkForward> open_walk_forward(const std::filesystem::path& study,
                                           const Catalog& catalog);

}  // namespace ml
