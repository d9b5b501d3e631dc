#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/market/strategies.hpp>
#include <ml/core/training/forecast.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/summary.hpp>

#include "infra/runs/bar_source.hpp"
#include "infra/runs/run_folder.hpp"
#include "infra/text/json.hpp"

namespace ml {

inline constexpr const char* kShortSpanWarning = "the training span is short";

struct Validation {
  double score = 0;  // the highest is the best
  Json figures;      // for the metrics
};

// What a run trains in and is scored on.
class Arena {
 public:
  virtual ~Arena() = default;

  // "139920 bars of es.csv"
  virtual std::string description() const = 0;

  // The same for the same data, wherever its file is, and different for any other.
  virtual std::string identity() const { return description(); }

  // About how many decisions a validation takes.
  virtual std::int64_t validation_steps() const = 0;

  // Adds what a checkpoint must remember of the data.
  virtual void stamp(Checkpoint& /*checkpoint*/) const {}

  // Several threads call it at once.
  virtual Result<Validation> validate(const Model& model) const = 0;

  // What the test can show, to be said before training.
  virtual std::optional<std::string> outlook(const RunFolder& /*folder*/) const { return {}; }

  // Sets the summary's score, writes the files that go with it, and returns its warnings.
  virtual Result<std::vector<std::string>> test(const Model& model, const RunFolder& folder,
                                                RunSummary& summary) const = 0;
};

// One whose models trade a market.
class TradingArena : public Arena {
 public:
  virtual const Market& market() const = 0;
  virtual const Spans& spans() const = 0;
  virtual Result<StrategyFactory> strategy(const Model& model, Span span) const = 0;
};

struct OpenArena {
  std::unique_ptr<Arena> arena;
  Sizing sizing;
  std::shared_ptr<Environment> env;  // for an agent to train in
  std::vector<std::string> warnings;
  Series series;  // for a forecaster to train on
  Task task;      // to which the recipe was fitted
};

// Each fits the recipe. A market settles in `options` what its file says.
Result<OpenArena> open_market(RunOptions& options, Recipe& recipe, Device device,
                              BarSource& source);
Result<OpenArena> open_table(RunOptions& options, ForecastRecipe& recipe, Device device,
                             BarSource& source);
Result<OpenArena> open_control(const RunOptions& options, Recipe& recipe, Device device);

// On the test episodes of CartPole or Acrobot.
Result<EpisodeScore> score_episodes(const Model& model, const RunOptions& options);

}  // namespace ml
