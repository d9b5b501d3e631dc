#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ml/infra/evaluation/summary.hpp>

#include "infra/config/resolved_config.hpp"
#include "infra/evaluation/saved_run.hpp"
#include "infra/storage/run_folder.hpp"
#include "infra/tasks/data_cache.hpp"
#include "infra/text/json.hpp"

namespace ml {

inline constexpr const char* kShortSpanWarning = "the training span is short";

// Adds to `all` those of `found` that it lacks, and passes each of them to `on_new`, if given.
void add_warnings(std::vector<std::string>& all, const std::vector<std::string>& found,
                  const std::function<void(const std::string&)>& on_new = {});

struct Validation {
  double score = 0;  // the highest is the best
  Json figures;      // for the metrics

  // Where the model trades. A saved state does not keep these two.
  std::optional<double> sharpe;
  std::vector<double> excess_returns;
};

// The task contract: it owns the data and its spans, makes what a trainer learns from, and scores a
// model. Bars, a table and an environment each have one, and train, tune and walkforward call that.
class TrainingTask {
 public:
  virtual ~TrainingTask() = default;

  // "139920 bars of es.csv"
  virtual std::string description() const = 0;

  // The same for the same data, wherever its file is, and different for any other.
  virtual std::string identity() const { return description(); }

  virtual Result<TrainingData> training_data(const Sizing& sizing, Device device,
                                             std::uint64_t seed) const = 0;

  // Adds what a checkpoint must remember of the data.
  virtual void add_provenance(Checkpoint& /*checkpoint*/) const {}

  // About how many decisions a validation takes.
  virtual std::int64_t validation_steps() const = 0;

  // Several threads call it at once.
  virtual Result<Validation> validate(const Model& model) const = 0;

  // A later checkpoint is preferred to the highest score, unless it is this far below that.
  virtual double validation_tolerance() const { return 0; }

  // Whether a training of so many steps, whose scores were at most this, is to hold no position.
  virtual bool prefers_flat(double /*highest_score*/, std::int64_t /*steps*/) const {
    return false;
  }

  // What the test can show, to be said before training into `folder`.
  virtual std::optional<std::string> outlook(const std::filesystem::path& /*folder*/) const {
    return {};
  }

  // Sets the summary's score, writes the files that go with it, and returns its warnings.
  virtual Result<std::vector<std::string>> test(const Model& model, const RunFolder& folder,
                                                RunSummary& summary) const = 0;
};

struct SplitPanel {
  Panel panel;
  Spans spans;
};

// A task, and the configuration that was resolved for it.
struct OpenTask {
  std::shared_ptr<const TrainingTask> task;
  ResolvedConfig config;
  Task fitted_to;
  Sizing sizing;
  std::vector<std::string> warnings;
  std::optional<SplitPanel> bars;  // where its models trade

  // A step is then an update, and a validation's score a negated loss.
  bool is_supervised() const { return config.recipe().learns_from() == LearnsFrom::kSeries; }
};

// Reads the data that `config` names, and fits the recipe to it.
Result<OpenTask> open_task(RunConfig config, const Catalog& catalog, Device device,
                           DataCache& cache);

// What `evaluate` is asked to do with a finished run.
struct Evaluation {
  const SavedRun& run;
  const Catalog& catalog;
  const Settings& changes;
  std::filesystem::path report;  // empty for none
};

// Sets the summary's score.
Status evaluate_task(const Evaluation& evaluation, RunSummary& summary);

}  // namespace ml
