#include <algorithm>
#include <utility>

#include <ml/base/storage/detail/file.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/evaluation/names.hpp"
#include "infra/report/html.hpp"

namespace ml {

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
      .warnings = summary.warnings,
      .analysis = summary.analysis,
      .forecast = summary.forecast};
  if (const Scorecard& on_bars = summary.scorecard(); on_bars.replayed) {
    page.on_bars = on_bars;
    page.score = *on_bars.replayed->score;
    page.score.span = on_bars.span;
    page.score.assessment = on_bars.assessment;
    page.record = TrackRecord(page.record.judged());
  }
  if (training.model == kExposuresModel)
    page.facts = {page.facts.front(), {"Exposures", "SHA-256 " + summary.weights_sha256}};
  if (summary.forecast) {
    std::ranges::copy(forecast_facts(*summary.forecast), std::back_inserter(page.facts));
  }
  if (const auto curve = read_learning_curve(metrics); curve.ok()) page.learning = {*curve};
  return write_file_atomically(file, to_html(page));
}

}  // namespace ml
