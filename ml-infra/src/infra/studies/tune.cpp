#include <ml/infra/studies/tune.hpp>

#include <algorithm>
#include <limits>
#include <utility>

#include <ml/base/search/detail/swarm.hpp>
#include <ml/base/statistics/returns.hpp>
#include <ml/base/storage/detail/file.hpp>

#include "infra/config/keys.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/studies/study.hpp"

namespace ml {
namespace {

Settings changes_of(const Trial& trial) {
  Settings changes;
  changes.reserve(trial.values.size());
  for (const auto& [key, value] : trial.values) changes.push_back({key, value, "the search"});
  return changes;
}

// Of equal ones the earlier, in whatever order they ended.
bool beats(const Trial& one, const std::optional<Trial>& other) {
  return one.score &&
         (!other || std::pair(one.score, other->number) > std::pair(other->score, one.number));
}

class Tuner {
 public:
  explicit Tuner(Study& study) : study_(study), options_(study.settings().options.tune) {}

  Result<TuneSummary> run() {
    ML_ASSIGN_OR_RETURN(const OpenTask base, study_.open({}));
    ML_ASSIGN_OR_RETURN(space_, space_of(study_.settings(), base.config, study_.context().catalog));
    ML_RETURN_IF_ERROR(study_.pin_sizes(base, space_));
    // The trials keep the cores busy, and a validation that comes late cannot prune.
    if (!base.config.options().validation.lag) study_.pin("validation.lag", "0");
    if (base.bars) study_.pin("split.gap", concat(widest_gap(base)));
    ML_RETURN_IF_ERROR(study_.begin(base, space_, options_.trials));
    if (const auto outlook = base.task->outlook(study_.folder().path())) study_.note(*outlook);

    const Status searched = search(base);
    ML_RETURN_IF_ERROR(
        note_in_folder(study_.folder().path(), looks_of_trials(base, 0, options_.trials)));
    ML_RETURN_IF_ERROR(searched);
    return conclude();
  }

 private:
  const Outcomes& outcomes() const { return study_.folder().outcomes(); }

  std::vector<std::string> keys() const {
    std::vector<std::string> all(space_.size());
    std::ranges::transform(space_, all.begin(), &Dimension::key);
    return all;
  }

  // All trials get the gap that the furthest target needs, and so the same spans.
  int widest_gap(const OpenTask& base) const {
    int gap = std::max(base.config.options().split.gap, base.sizing.lookahead_bars);
    for (const Dimension& dimension : space_) {
      std::vector<std::string> values = dimension.choices;
      if (values.empty()) values = {value_at(dimension, 0), value_at(dimension, 1)};
      for (const std::string& value : values) {
        const Result<RunConfig> config = study_.context().configured({{dimension.key, value}});
        const Result<Sizing> sizing = config.ok() ? config->recipe->fit(base.fitted_to) : Sizing();
        if (sizing.ok()) gap = std::max(gap, sizing->lookahead_bars);
      }
    }
    return gap;
  }

  Status search(const OpenTask& base) {
    Swarm swarm(space_, options_.particles, base.config.options().seed,
                nearest_position(space_, base.config));
    for (const auto& [number, outcome] : outcomes()) {
      if (beats(outcome.trial, best_)) best_ = outcome.trial;
    }
    const std::size_t known = outcomes().size();
    std::vector<std::vector<Milestone>> finished;
    for (int first = 0; first < options_.trials; first += options_.particles) {
      const Pruner pruner = options_.prune_below ? Pruner::against(finished, *options_.prune_below,
                                                                   options_.prune_after)
                                                 : Pruner();
      std::vector<Assignment> assignments(std::min(options_.particles, options_.trials - first));
      for (int at = 0; at < std::ssize(assignments); ++at) {
        const Settings changes = settings_at(space_, swarm.positions()[at]);
        assignments[at] = {first + at, changes, pruner, study_.bytes_for(base, changes)};
      }
      std::vector<double> scores(assignments.size());
      const Status trained = study_.train(std::move(assignments),
                                          [this](Outcome& outcome) { return review(outcome); });
      study_.warn(note_in_ledger(looks_of_trials(base, first, first + options_.particles)));
      ML_RETURN_IF_ERROR(trained);
      for (int at = 0; at < std::ssize(scores); ++at) {
        const Outcome& outcome = outcomes().at(first + at);
        scores[at] = outcome.trial.score.value_or(-std::numeric_limits<double>::infinity());
        finished.push_back(outcome.milestones());
      }
      swarm.advance(scores);
      // A resumed study removes nothing until all of its ledger has been checked.
      if (outcomes().size() > known) ML_RETURN_IF_ERROR(tidy());
    }
    return tidy();
  }

  // Only a model that leads is saved.
  Status review(Outcome& outcome) {
    const Trial& trial = outcome.trial;
    if (trial.state == TrialState::kFailed) {
      study_.note(concat("trial ", trial.number, " failed: ", trial.failure));
    }
    if (beats(trial, best_)) {
      best_ = trial;
    } else {
      outcome.model = nullptr;
    }
    return ok();
  }

  Status tidy() {
    if (best_) ML_RETURN_IF_ERROR(study_.folder().drop_models(best_->number));
    return study_.folder().write_table(keys());
  }

  Result<TuneSummary> conclude() {
    if (!best_) {
      const Outcome& first = outcomes().at(0);
      return error(first.failure_kind, "all ", options_.trials, " trials failed, the first since ",
                   first.trial.failure);
    }
    const Outcome& winner = outcomes().at(best_->number);
    TuneSummary summary{.folder = study_.folder().path(),
                        .space = space_,
                        .best = static_cast<std::size_t>(best_->number),
                        .planned_steps = study_.planned_steps()};
    summary.trials.reserve(outcomes().size());
    for (const auto& [number, outcome] : outcomes()) summary.trials.push_back(outcome.trial);
    deflate(winner, summary);
    if (const auto failed =
            std::ranges::count(summary.trials, TrialState::kFailed, &Trial::state)) {
      study_.warn({concat(failed, " of ", options_.trials, " trials failed; ", study_files::kTable,
                          " says why")});
    }

    ML_RETURN_IF_ERROR(write_best_config(winner.trial));
    ML_ASSIGN_OR_RETURN(const OpenTask opened, study_.open(changes_of(winner.trial)));
    ML_ASSIGN_OR_RETURN(summary.winner,
                        study_.publish(winner, opened, study_files::kBestRun, study_.warnings()));
    study_.warn(summary.winner.warnings);
    summary.warnings = study_.warnings();
    ML_RETURN_IF_ERROR(write_report(summary, opened, winner));
    summary.seconds = study_.seconds();
    ML_RETURN_IF_ERROR(study_.folder().commit(to_json(summary)));
    return summary;
  }

  // Every trial counts towards the DSR. One that never traded has a Sharpe ratio of 0.
  void deflate(const Outcome& winner, TuneSummary& summary) const {
    std::vector<double> sharpes;
    std::vector<std::vector<BlockSums>> blocks;
    for (const auto& [number, outcome] : outcomes()) {
      if (outcome.blocks.empty()) continue;
      sharpes.push_back(outcome.sample ? outcome.sample->sharpe : 0);
      blocks.push_back(outcome.blocks);
    }
    summary.pbo = overfitting_probability(blocks);
    if (!winner.sample) return;
    const double deviation = sharpes.size() > 1 ? summarize_returns(sharpes, 1).deviation : 0;
    summary.dsr = deflated_sharpe(*winner.sample, options_.trials, deviation * deviation);
  }

  Status write_best_config(const Trial& winner) const {
    ML_ASSIGN_OR_RETURN(RunConfig config, study_.context().configured(changes_of(winner)));
    config.options.test.enabled = true;  // --no-test was about the search
    return write_file_atomically(
        study_.folder().writing_to() / study_files::kBestConfig,
        concat("# Trial ", winner.number,
               ", the best on validation. It is for train and walkforward.\n",
               to_yaml(keys_of(config))));
  }

  // Each is a look at the validation span, should a later result be scored on those bars.
  std::vector<Look> looks_of_trials(const OpenTask& base, int first, int end) const {
    if (!base.bars) return {};
    const Span span = base.bars->spans.validation;
    Look look = Look::at(span.of(base.bars->panel.bars()),
                         look_id("", study_.context().cache.sha256(), span, base.config.options()));
    std::vector<Look> looks;
    for (auto at = outcomes().lower_bound(first); at != outcomes().lower_bound(end); ++at) {
      look.id.model = at->second.trial.weights_sha256;
      if (at->second.trial.score) looks.push_back(look);
    }
    return looks;
  }

  Status write_report(const TuneSummary& summary, const OpenTask& opened, const Outcome& winner) {
    if (!opened.bars) return ok();
    const auto& [panel, spans] = *opened.bars;
    const RunOptions& options = opened.config.options();
    const Span span = options.test.enabled ? spans.test : spans.validation;
    StudyReport page{.winner = {.model = options.model,
                                .score = summary.winner.scorecard(),
                                .learning = {winner.curve(opened.is_supervised())},
                                .facts = {{"Study", summary.folder.string()},
                                          {"Model", concat(options.model, ", seed ", options.seed)},
                                          {"Trained", concat(options_.trials, " trials of up to ",
                                                             summary.planned_steps, " steps")},
                                          {"Weights", "SHA-256 " + winner.trial.weights_sha256}},
                                .warnings = summary.warnings,
                                .analysis = summary.winner.analysis,
                                .forecast = summary.winner.forecast},
                     .objective = opened.is_supervised() ? "forecast loss on validation, negated"
                                                         : "score on validation",
                     .options = keys(),
                     .trials = summary.trials,
                     .best = summary.best,
                     .dsr = summary.dsr,
                     .pbo = summary.pbo};
    const std::filesystem::path& folder = study_.folder().writing_to();
    ML_ASSIGN_OR_RETURN(const Checkpoint model, model_of(folder, winner.trial));
    ML_ASSIGN_OR_RETURN(const ModelSpan traded,
                        traded_span(model, study_.context().catalog, panel, span, options));
    ML_ASSIGN_OR_RETURN(page.winner.record, trade({traded}, options));
    return write_file_atomically(folder / run_files::kReport, to_html(page));
  }

  Study& study_;
  const TuneOptions& options_;
  SearchSpace space_;
  std::optional<Trial> best_;
};

}  // namespace

Result<TuneSummary> tune(const Settings& settings, const Catalog& catalog,
                         const Destination& destination, const RunObserver& observer,
                         Cluster* cluster) {
  return Study("tune", catalog, destination, observer, cluster)
      .run<Tuner, TuneSummary>({}, settings);
}

}  // namespace ml
