#include <ml/infra/studies/walkforward.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/storage/detail/file.hpp>

#include "infra/evaluation/csv_files.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/read_summary.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/evaluation/summary_json.hpp"
#include "infra/studies/folds.hpp"
#include "infra/studies/study.hpp"

namespace ml {
namespace {

// As dates, so that `train` repeats a fold from its line in the ledger.
Settings dates_of(const Spans& fold, const Bars& bars) {
  const auto time = [&](std::int64_t bar) {
    return bar < std::ssize(bars) ? format_time(bars[bar].time_ns) : "";
  };
  return {{"split.train_from", time(fold.train.begin)},
          {"split.validation_from", time(fold.validation.begin)},
          {"split.test_from", time(fold.test.begin)},
          {"split.test_until", time(fold.test.end)}};
}

class WalkForward {
 public:
  explicit WalkForward(Study& study)
      : study_(study), options_(study.settings().options.walkforward) {}

  Result<WalkForwardSummary> run() {
    ML_ASSIGN_OR_RETURN(const RunConfig asked, study_.context().configured({}));
    ML_ASSIGN_OR_RETURN(const OpenTask base, open_to_plan({}));
    RunOptions options = base.config.options();
    options.selects_features = asked.options.selects_features;
    if (!base.bars) {
      return error(ErrorKind::kConfiguration, "walkforward needs a model that trades bars, and ",
                   "this one trains on ", base.task->description(), "; use train or tune");
    }
    if (!options.test.enabled) {
      return error(ErrorKind::kConfiguration, "test.enabled=false clashes with walkforward, whose ",
                   "folds are the test; to keep the newest bars unseen, set split.test_until");
    }
    const Bars& bars = base.bars->panel.bars();
    const Spans& split = base.bars->spans;
    ML_ASSIGN_OR_RETURN(folds_, lay_out_folds(split, options_.folds, options_.window));
    study_.pin("split.gap", concat(split.test.begin - split.validation.end));
    ML_ASSIGN_OR_RETURN(OpenTask largest, open_to_plan(dates_of(folds_.back(), bars)));
    ML_RETURN_IF_ERROR(study_.pin_sizes(largest, {}));
    std::erase_if(largest.sizing.warnings,
                  [](const std::string& text) { return text.starts_with(kShortSpanWarning); });

    const auto assignment = [&](const Spans& spans, std::uint64_t seed) {
      Settings changes = dates_of(spans, bars);
      changes.push_back({"seed", concat(seed)});
      assignments_.push_back(
          {std::ssize(assignments_), changes, {}, study_.bytes_for(largest, changes)});
    };
    for (int seed = 0; seed < options_.seeds; ++seed) {
      for (const Spans& fold : folds_) assignment(fold, options.seed + seed);
    }
    if (options_.final) {
      assignment(latest_window(split, options_.window), options.seed);
      assignments_.back().changes.push_back({"test.enabled", "false"});
    }

    ML_RETURN_IF_ERROR(study_.begin(largest, {}, std::ssize(assignments_)));
    study_.note(base.task->outlook(study_.folder().path()).value_or(""));
    ML_RETURN_IF_ERROR(study_.train(assignments_, review));
    return conclude(bars, options, base.is_supervised());
  }

 private:
  // Screening takes most of the time, and changes no span and no size.
  Result<OpenTask> open_to_plan(Settings changes) {
    changes.push_back({"features.select", "false"});
    return study_.open(changes);
  }

  // To leave a fold or a seed out would flatter the rest.
  static Status review(const Outcome& outcome) {
    const Trial& trial = outcome.trial;
    if (trial.state != TrialState::kFailed) return ok();
    return error(outcome.failure_kind, "the fold from ", trial.value_of("split.test_from"),
                 " with seed ", trial.value_of("seed"), ": ", trial.failure);
  }

  Result<WalkForwardSummary> conclude(const Bars& bars, RunOptions options, bool forecasts) {
    const std::filesystem::path& folder = study_.folder().path();
    StudyContext& context = study_.context();
    ML_ASSIGN_OR_RETURN(
        const TrainedFolds trained,
        TrainedFolds::of(study_.folder().writing_to(), study_.folder().outcomes(), options_));
    ML_ASSIGN_OR_RETURN(const MarketData data, context.cache.bars(options));
    ML_ASSIGN_OR_RETURN(TradedFolds traded,
                        trade_folds(trained, data, options, context.catalog, study_.executor()));
    const std::vector<Look> looks = looks_of(traded, options);
    ML_RETURN_IF_ERROR(note_in_folder(folder, looks));
    AssessedScore result = score_with_verdict(traded.seeds, looks, options, folder);

    WalkForwardSummary summary{.folder = folder,
                               .model = options.model,
                               .folds = std::vector<FoldResult>(folds_.size()),
                               .planned_steps = study_.planned_steps()};
    WalkForwardReport page;
    for (const TrackRecord& seed : traded.seeds) {
      summary.seeds.push_back(options.seed + summary.seeds.size());
      summary.joined.push_back(seed.agent.performance);
      page.seeds.emplace_back(seed.agent).name = concat("seed ", summary.seeds.back());
      for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
        FoldResult& own = summary.folds[fold];
        own.first_time_ns = folds_[fold].test.of(bars).front().time_ns;
        own.last_time_ns = folds_[fold].test.of(bars).back().time_ns;
        own.seeds.push_back(seed.by_span[fold]);
      }
    }
    summary.score = std::move(result.score);
    summary.score.span = ScoredSpan::kFolds;
    for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
      const Outcome& outcome = trained.outcomes[result.median_seed][fold];
      page.joined.learning.push_back(outcome.curve(forecasts));
      for (const std::string& warning : outcome.training.warnings) {
        // Each fold would say it with its own number.
        if (fold == 0 || !warning.starts_with(kShortSpanWarning)) study_.warn({warning});
      }
    }
    study_.warn(result.warnings);
    if (options_.final) {
      ML_ASSIGN_OR_RETURN(summary.final_run, publish_final(summary.score));
    }
    summary.warnings = study_.warnings();
    page.joined.record = std::move(traded.seeds[result.median_seed]);
    ML_RETURN_IF_ERROR(write_files(summary, page));
    return summary;
  }

  Result<std::filesystem::path> publish_final(const Scorecard& score) {
    Json walk;
    add_score(score, walk);
    ML_ASSIGN_OR_RETURN(const OpenTask opened, study_.open(assignments_.back().changes));
    const std::string label = concat(
        "this model was never tested; the walk-forward of its configuration has the verdict ",
        walk.value("verdict", ""), ": ", walk.value("reason", ""));
    ML_ASSIGN_OR_RETURN(const RunSummary run,
                        study_.publish(study_.folder().outcomes().at(assignments_.back().number),
                                       opened, study_files::kFinalRun, {label}));
    Json json = Json::parse(to_json(run));
    json["verdict_of"] = kWalkForwardCommand;
    for (const char* key : {"verdict", "reason", "looks", "max_looks", kBasisKey})
      json[key] = walk.at(key);
    ML_RETURN_IF_ERROR(write_file_atomically(
        study_.folder().writing_to() / study_files::kFinalRun / run_files::kSummary,
        dump(json, 2) + '\n'));
    return run.folder;
  }

  Status write_files(WalkForwardSummary& summary, WalkForwardReport& page) const {
    const std::filesystem::path& folder = study_.folder().writing_to();
    page.folds = summary.folds;
    page.joined.model = summary.model;
    page.joined.score = summary.score;
    page.joined.warnings = summary.warnings;
    page.joined.facts = {
        {"Study", summary.folder.string()},
        {"Trained",
         concat(options_.folds, options_.window == FoldWindow::kRolling ? " rolling" : " expanding",
                " folds of up to ", summary.planned_steps, " steps")}};
    ML_RETURN_IF_ERROR(
        study_.folder().write_table({"seed", "split.train_from", "split.validation_from",
                                     "split.test_from", "split.test_until"}));
    ML_RETURN_IF_ERROR(write_backtest(page.joined.record.backtest, folder));
    ML_RETURN_IF_ERROR(write_file_atomically(folder / run_files::kReport, to_html(page)));
    summary.seconds = study_.seconds();
    return study_.folder().commit(to_json(summary));
  }

  Study& study_;
  const WalkForwardOptions& options_;
  std::vector<Spans> folds_;
  std::vector<Assignment> assignments_;  // each seed's folds, and then the final one
};

}  // namespace

Result<WalkForwardSummary> walk_forward(const Settings& settings, const Catalog& catalog,
                                        const Destination& destination, const RunObserver& observer,
                                        Cluster* cluster) {
  const auto leaves_market = [](const Setting& setting) {
    const auto* name = std::get_if<std::string>(&setting.value);
    return setting.key == "forecast.split" ||
           (setting.key == "env.name" && name != nullptr && *name != kMarketEnvName);
  };
  const Settings split = {{"split.test", "0.5"}, {"split.validation", "0.1"}};
  return Study(kWalkForwardCommand, catalog, destination, observer, cluster)
      .run<WalkForward, WalkForwardSummary>(
          std::ranges::any_of(settings, leaves_market) ? Settings() : split, settings);
}

}  // namespace ml
