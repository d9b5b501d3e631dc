#include "infra/runs/run_score.hpp"

#include <algorithm>
#include <utility>

#include <ml/base/detail/file.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/forecasts/words.hpp"
#include "infra/report/html.hpp"
#include "infra/runs/ledgers.hpp"
#include "infra/runs/looks.hpp"
#include "infra/runs/scoring.hpp"

namespace ml {

std::optional<std::string> test_outlook(const Market& market, Span test, const RunOptions& options,
                                        const std::filesystem::path& folder) {
  if (!options.test.enabled) return std::nullopt;
  return span_outlook(
      test.size(), market.periods_per_year(test),
      options.test.prior_trials + count_looks(folder, test.of(market.bars())).looks);
}

Result<std::vector<std::string>> score_run(const Market& market, const Provenance& provenance,
                                           const StrategyFactory& make, const RunOptions& options,
                                           const RunFolder& folder, RunSummary& summary) {
  const bool tests = options.test.enabled;
  const Span span = tests ? provenance.spans.test : provenance.spans.validation;
  ML_ASSIGN_OR_RETURN(TrackRecord record, trade({{market, span, make}}, options));
  // Nothing is chosen by a study's run on validation that the study has not noted itself.
  std::vector<Look> looks;
  if (tests || !is_in_study(folder.path())) {
    looks.push_back(look_of(record, summary.weights_sha256, provenance.data_sha256, options));
  }
  ML_RETURN_IF_ERROR(note_in_folder(folder.path(), looks, folder.file(run_files::kLooks)));

  Judgement result;
  if (tests) {
    result = judge({&record, 1}, looks, options, folder.path());
    ML_RETURN_IF_ERROR(
        write_file_atomically(folder.file(run_files::kEquity), equity_csv(record.backtest)));
    ML_RETURN_IF_ERROR(
        write_file_atomically(folder.file(run_files::kOrders), orders_csv(record.backtest)));
  } else {
    result = {.score = make_scorecard(record, options), .warnings = note_in_ledger(looks)};
    result.score.span = ScoredSpan::kValidation;
    std::ranges::copy(score_warnings(record), std::back_inserter(result.warnings));
  }
  summary.score = std::move(result.score);
  RunSummary shown = summary;
  for (const std::string& warning : result.warnings) {
    if (std::ranges::count(shown.warnings, warning) == 0) shown.warnings.push_back(warning);
  }
  ML_RETURN_IF_ERROR(write_run_report(shown, std::move(record), folder.file(run_files::kMetrics),
                                      folder.file(run_files::kReport)));
  return result.warnings;
}

Status write_run_report(const RunSummary& summary, TrackRecord record,
                        const std::filesystem::path& metrics, const std::filesystem::path& file) {
  using report::number;
  const TrainingRecord& training = summary.training;
  RunReport page{
      .model = training.model,
      .score = summary.scorecard(),
      .record = std::move(record),
      .facts = {{"Run", summary.folder.string()},
                {"Model", concat(training.model, ", seed ", training.seed)},
                {"Device", concat(training.device, " (", training.hardware, "), ", training.path,
                                  ", ", training.precision)},
                {"Trained", concat(number(training.steps), " steps in ", number(training.seconds),
                                   " s; the best checkpoint is at ", number(training.best_steps))},
                {"Weights", "SHA-256 " + summary.weights_sha256}},
      .warnings = summary.warnings};
  if (summary.forecast) {
    std::ranges::copy(forecast_facts(*summary.forecast), std::back_inserter(page.facts));
  }
  if (const auto curve = read_learning_curve(metrics); curve.ok()) page.learning = {*curve};
  return write_file_atomically(file, to_html(page));
}

}  // namespace ml
