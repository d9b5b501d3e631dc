// Scores a finished run again, on its test span or on other bars.
#include <algorithm>
#include <utility>

#include <ml/core/models/detail/forecasts.hpp>
#include <ml/infra/report/report.hpp>

#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/tasks/kinds.hpp"

namespace ml {
namespace {

Result<Span> test_span(const std::string& sha256, const Provenance& provenance) {
  if (sha256 == provenance.data_sha256) return provenance.spans.test;
  return error(ErrorKind::kData, "the bars have changed since the run was trained, so its test",
               " span is gone; restore them, or score them as they are with --data");
}

std::int64_t bars_seen(std::span<const Bar> bars, const Provenance& provenance) {
  return std::ranges::count_if(bars, [&](const Bar& bar) {
    return bar.time_ns >= provenance.first_seen_ns && bar.time_ns <= provenance.last_seen_ns;
  });
}

// How other data differs from what a result out of sample needs.
std::vector<std::string> other_data_warnings(std::span<const Bar> bars, double interval_s,
                                             const Provenance& provenance, std::int64_t seen) {
  std::vector<std::string> warnings;
  if (seen > 0) {
    warnings.push_back(concat(
        seen, " of the ", bars.size(), " scored bars overlap the training and validation spans (",
        format_time(provenance.first_seen_ns), " to ", format_time(provenance.last_seen_ns),
        "), so this result is not out of sample"));
  }
  if (interval_s != provenance.fit.interval_s) {
    warnings.push_back(concat("these bars are ", interval_s, " s apart, but the agent learned on ",
                              "bars ", provenance.fit.interval_s, " s apart"));
  }
  return warnings;
}

}  // namespace

Status evaluate_bars(const Evaluation& evaluation, RunSummary& summary) {
  const auto& [saved, catalog, changes, report] = evaluation;
  const bool trained_on_file = !saved.options.data_file.empty();
  const bool own_data = !names_other_data(changes);
  const Provenance& provenance = saved.provenance;
  summary.analysis = saved.analysis;
  const LookId trained =
      look_id(summary.weights_sha256, provenance.data_sha256, provenance.spans.test, saved.options);
  ML_ASSIGN_OR_RETURN(RunOptions options, options_after(saved.settings, changes, catalog));

  if (own_data && std::ranges::count(changes, "instruments.file", &Setting::key) == 0)
    options.market.instruments = provenance.instruments;
  ML_ASSIGN_OR_RETURN(MarketData data, load_bars(options));
  ML_RETURN_IF_ERROR(check_changes_apply(changes, options.market));
  const std::string sha256 = data_sha256(data.instruments);
  const Result<Span> span =
      own_data ? test_span(sha256, provenance)
               : whole_span(std::ssize(data.bars()), warmup_bars(options.market.features));
  if (!own_data) ML_RETURN_IF_ERROR(with_data_name(span.status(), options));
  std::ranges::copy(data.warnings, std::back_inserter(summary.warnings));
  MarketFit fit = provenance.fit;
  InstrumentFits fits = provenance.fits;
  const double interval_s = common_interval_s(data.instruments);
  if (!own_data && interval_s != fit.interval_s) {
    fit.periods_per_year = periods_per_year(data.bars());
    fits.clear();
  }
  ML_ASSIGN_OR_RETURN(const Panel panel, panel_with_fit(fit, fits, std::move(data), options));
  // Only now, since features that do not fit the run say more than that the data has changed.
  ML_RETURN_IF_ERROR(with_data_name(span.status(), options));
  ML_ASSIGN_OR_RETURN(const SpanStrategy trading,
                      saved.model->strategy_over(panel, *span, options.forecast.cost_margin));
  if (trading.forecasts) summary.forecast = trading.forecasts->score;
  ML_ASSIGN_OR_RETURN(
      TrackRecord record,
      trade({{{panel, *span, copies_of(trading.strategy)}, provenance.linear}}, options));

  const std::span<const Bar> bars = span->of(panel.bars());
  const Look look = look_of(record, summary.weights_sha256, sha256, options);
  if (own_data && !options.test.enabled)
    ML_RETURN_IF_ERROR(note_in_folder(summary.folder, {&look, 1}));
  // The ledger may not know the run: it may be another user's, or older than the ledger.
  if (own_data && options.test.enabled) note_in_ledger(std::vector{Look{trained, look.probes}});
  const std::int64_t seen = trained_on_file ? bars_seen(bars, provenance) : 0;
  AssessedScore result = score_with_verdict({&record, 1}, {&look, 1}, options, summary.folder,
                                            own_data ? saved.summary : Json(), seen);
  result.score.span = own_data ? ScoredSpan::kTest : ScoredSpan::kAll;
  summary.score = std::move(result.score);
  const auto warnings = std::back_inserter(summary.warnings);
  if (!own_data)
    std::ranges::copy(other_data_warnings(bars, interval_s, provenance, seen), warnings);
  std::ranges::copy(result.warnings, warnings);
  warn_of_changed_score(saved.summary, changes, summary);
  if (report.empty()) return ok();
  return write_run_report(summary, std::move(record), summary.folder / run_files::kMetrics, report);
}

}  // namespace ml
