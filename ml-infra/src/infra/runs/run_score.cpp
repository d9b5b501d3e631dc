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
  return span_outlook(test.size(), market.periods_per_year(),
                      options.test.prior_trials + count_looks(folder, test.of(market.bars()), ""));
}

Result<std::vector<std::string>> score_run(const Market& market, const Spans& spans,
                                           const StrategyFactory& make, const RunOptions& options,
                                           const RunFolder& folder, RunSummary& summary) {
  const bool tests = options.test.enabled;
  ML_ASSIGN_OR_RETURN(TrackRecord record,
                      trade(market, tests ? spans.test : spans.validation, make, options));
  const std::span<const Bar> bars = spans.test.of(market.bars());
  const Look look = Look::at(bars, summary.weights_sha256);
  ML_RETURN_IF_ERROR(
      note_looks(folder.path(), {&look, tests ? 1U : 0U}, folder.file(run_files::kLooks)));

  Scorecard score = make_scorecard(record, options, std::nullopt);
  if (tests) {
    const std::int64_t looks = count_looks(folder.path(), bars, look.model);
    score.assessment = assess(record, {.looks = options.test.prior_trials + looks});
    const Backtest& ledger = record.backtests.front();
    ML_RETURN_IF_ERROR(write_file_atomically(folder.file(run_files::kEquity), equity_csv(ledger)));
    ML_RETURN_IF_ERROR(write_file_atomically(folder.file(run_files::kOrders), orders_csv(ledger)));
  } else {
    score.span = ScoredSpan::kValidation;
  }
  summary.score = std::move(score);
  std::vector<std::string> warnings = score_warnings(record);
  ML_RETURN_IF_ERROR(write_run_report(summary, std::move(record), folder.file(run_files::kMetrics),
                                      folder.file(run_files::kReport)));
  return warnings;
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
  for (const std::string& warning : score_warnings(page.record)) {
    if (std::ranges::count(page.warnings, warning) == 0) page.warnings.push_back(warning);
  }
  if (const auto curve = read_learning_curve(metrics); curve.ok()) page.learning = {*curve};
  return write_file_atomically(file, to_html(page));
}

}  // namespace ml
