#include <ml/infra/evaluate.hpp>

#include <algorithm>
#include <utility>

#include <ml/core/device/guarded.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/backtests/evaluate_exposures.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/studies/folds.hpp"
#include "infra/studies/study_folder.hpp"
#include "infra/tasks/task.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

Result<RunSummary> score_folds_again(const fs::path& study, const Catalog& catalog,
                                     const Settings& changes, const fs::path& report) {
  ML_ASSIGN_OR_RETURN(const SavedWalkForward saved, open_walk_forward(study, catalog));
  ML_ASSIGN_OR_RETURN(RunOptions trained, options_after(saved.settings, {}, catalog));
  ML_ASSIGN_OR_RETURN(RunOptions options, options_after(saved.settings, changes, catalog));
  ML_ASSIGN_OR_RETURN(const MarketData data, load_bars(options));
  ML_RETURN_IF_ERROR(check_changes_apply(changes, options.market));
  // The folds' own look is left out where the table that they were scored with is gone.
  std::vector<std::string> ignored;
  const bool knows_terms = load_instruments(trained, ignored).ok();
  settle_volume_unit(data, trained.market);
  if (std::ranges::count(changes, "data.volume_unit", &Setting::key) == 0) {
    options.market.volume_unit = trained.market.volume_unit;
  }
  Executor executor;
  ML_ASSIGN_OR_RETURN(TradedFolds traded,
                      trade_folds(saved.folds, data, options, catalog, executor));

  if (knows_terms) note_in_ledger(looks_of(traded, trained));
  const std::vector<Look> looks = looks_of(traded, options);
  AssessedScore result = score_with_verdict(traded.seeds, looks, options, study, saved.summary);
  result.score.span = ScoredSpan::kFolds;
  RunSummary summary{.folder = study,
                     .training = saved.folds.outcomes[result.median_seed].back().training,
                     .weights_sha256 = looks[result.median_seed].id.model,
                     .score = std::move(result.score),
                     .warnings = data.warnings};
  std::ranges::copy(result.warnings, std::back_inserter(summary.warnings));
  warn_of_changed_score(saved.summary, changes, summary);
  if (!report.empty()) {
    ML_RETURN_IF_ERROR(
        write_run_report(summary, std::move(traded.seeds[result.median_seed]), {}, report));
  }
  return summary;
}

Result<RunSummary> score_again(const fs::path& folder, const Catalog& catalog,
                               const Settings& changes, const fs::path& report) {
  if (std::error_code absent; fs::exists(report, absent)) {
    return error(ErrorKind::kConfiguration, report.string(),
                 " exists; remove it, or give --report another name");
  }
  const bool own_data = !names_other_data(changes);
  ML_RETURN_IF_ERROR(recover_folder(folder, run_files::kSummary));
  if (holds_backtest(folder)) return evaluate_exposures(folder, catalog, changes, report);
  if (own_data && command_in(folder) == kWalkForwardCommand) {
    return score_folds_again(folder, catalog, changes, report);
  }
  ML_ASSIGN_OR_RETURN(const fs::path run, run_of(folder));
  ML_ASSIGN_OR_RETURN(const SavedRun saved, open_run(run, catalog));
  if (own_data && saved.is_final()) {
    if (command_in(run / "..") != kWalkForwardCommand) {
      return error(ErrorKind::kConfiguration, run.string(),
                   ": the final run of a walk-forward has no test span;",
                   " evaluate the study that it came from, or give newer bars with --data");
    }
    ML_ASSIGN_OR_RETURN(RunSummary summary,
                        score_folds_again(fs::canonical(run / ".."), catalog, changes, report));
    summary.warnings.emplace_back(
        "the final run has no test span, so the folds of its walk-forward were scored");
    return summary;
  }
  RunSummary summary{
      .folder = run, .training = saved.training, .weights_sha256 = weights_sha256(saved.best)};
  summary.warnings = saved.training.warnings;
  ML_RETURN_IF_ERROR(evaluate_task({saved, catalog, changes, report}, summary));
  return summary;
}

}  // namespace

Result<RunSummary> evaluate(const fs::path& run, const Catalog& catalog, const Settings& changes,
                            const fs::path& report) {
  return guarded([&] { return score_again(run, catalog, changes, report); });
}

}  // namespace ml
