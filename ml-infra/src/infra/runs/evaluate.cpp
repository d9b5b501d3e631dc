#include <ml/infra/runs/evaluate.hpp>

#include <algorithm>
#include <array>

#include <ml/core/device/guarded.hpp>

#include "infra/config/keys.hpp"
#include "infra/forecasts/table.hpp"
#include "infra/forecasts/trading.hpp"
#include "infra/runs/arena.hpp"
#include "infra/runs/bar_source.hpp"
#include "infra/runs/looks.hpp"
#include "infra/runs/provenance.hpp"
#include "infra/runs/run_folder.hpp"
#include "infra/runs/run_score.hpp"
#include "infra/runs/saved_run.hpp"
#include "infra/runs/scoring.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

bool sets(const Settings& changes, std::string_view key) {
  return std::ranges::find(changes, key, &Setting::key) != changes.end();
}

Status apply_changes(const Settings& changes, RunConfig& config) {
  if (sets(changes, "data.file")) config.options.data.symbol.clear();  // it named the old file's
  OptionSet options;
  declare(options, config);
  ML_RETURN_IF_ERROR(apply_settings(changes, options));

  constexpr std::array kSections = {"account.", "instrument.",       "costs.",
                                    "carry.",   "session.",          "orders.",
                                    "data.",    "test.prior_trials", "forecast.cost_margin"};
  for (const Setting& change : changes) {
    if (starts_with_any(change.key, kSections)) continue;
    return error(
        ErrorKind::kConfiguration, change.origin, ": '", change.key,
        "' was settled by training; only keys under account, instrument, costs, carry,",
        " session, orders and data, test.prior_trials and forecast.cost_margin can change now");
  }
  return ok();
}

Result<Span> test_span(const BarFile& data, const Provenance& provenance) {
  if (data_sha256(data) == provenance.data_sha256) return provenance.spans.test;
  return error(ErrorKind::kData, "the bars have changed since the run was trained, so its test",
               " span is gone; restore them, or score them as they are with --data");
}

std::int64_t bars_seen(std::span<const Bar> bars, const Provenance& provenance) {
  return std::ranges::count_if(bars, [&](const Bar& bar) {
    return bar.time_ns >= provenance.first_seen_ns && bar.time_ns <= provenance.last_seen_ns;
  });
}

// How other data differs from what a result out of sample needs.
std::vector<std::string> other_data_warnings(std::span<const Bar> bars,
                                             const Provenance& provenance, std::int64_t seen) {
  std::vector<std::string> warnings;
  if (seen > 0) {
    warnings.push_back(concat(
        seen, " of the ", bars.size(), " scored bars overlap the training and validation spans (",
        format_time(provenance.first_seen_ns), " to ", format_time(provenance.last_seen_ns),
        "), so this result is not out of sample"));
  }
  if (const double interval_s = typical_interval_s(bars); interval_s != provenance.fit.interval_s) {
    warnings.push_back(concat("these bars are ", interval_s, " s apart, but the agent learned on ",
                              "bars ", provenance.fit.interval_s, " s apart"));
  }
  return warnings;
}

Status score_on_market(SavedRun& saved, const Settings& changes, const fs::path& report,
                       RunSummary& summary) {
  const RunOptions& options = saved.config.options;
  const bool trained_on_file = !options.data_file.empty();
  const bool own_data = !sets(changes, "data.file") && !sets(changes, "data.symbol");
  if (!own_data) saved.config.options.test.prior_trials = 0;  // they were looks at the test span
  ML_RETURN_IF_ERROR(apply_changes(changes, saved.config));

  ML_ASSIGN_OR_RETURN(BarFile data, load_bars(options));
  const Result<Span> span =
      own_data ? test_span(data, saved.provenance) : whole_span(std::ssize(data.bars));
  if (!own_data) ML_RETURN_IF_ERROR(name_data(span.status(), options));
  std::ranges::copy(data.warnings, std::back_inserter(summary.warnings));
  const Result<Market> market = market_under(saved.provenance.fit, std::move(data), options);
  ML_RETURN_IF_ERROR(market.status());
  // Only now, since features that do not fit the run say more than that the data has changed.
  ML_RETURN_IF_ERROR(name_data(span.status(), options));
  ML_ASSIGN_OR_RETURN(const ModelStrategy trading,
                      strategy_of(*saved.model, *market, *span, options, Feed::kRowByRow));
  summary.forecast = trading.forecast;
  ML_ASSIGN_OR_RETURN(TrackRecord record, trade(*market, *span, trading.make, options));

  const std::span<const Bar> bars = span->of(market->bars());
  if (own_data && !options.test.enabled) {
    const Look look = Look::at(bars, summary.weights_sha256);
    ML_RETURN_IF_ERROR(note_looks(summary.folder, {&look, 1}));
  }
  const SpanHistory history{
      .looks =
          options.test.prior_trials + count_looks(summary.folder, bars, summary.weights_sha256),
      .in_sample_bars = trained_on_file ? bars_seen(bars, saved.provenance) : 0};
  Scorecard score = make_scorecard(record, options, assess(record, history));
  score.span = own_data ? ScoredSpan::kTest : ScoredSpan::kAll;
  summary.score = std::move(score);
  const auto warnings = std::back_inserter(summary.warnings);
  if (!own_data) {
    std::ranges::copy(other_data_warnings(bars, saved.provenance, history.in_sample_bars),
                      warnings);
  }
  std::ranges::copy(score_warnings(record), warnings);
  if (report.empty()) return ok();
  return write_run_report(summary, std::move(record), summary.folder / run_files::kMetrics, report);
}

Status score_on_table(SavedRun& saved, const Settings& changes, RunSummary& summary) {
  ML_RETURN_IF_ERROR(apply_changes(changes, saved.config));
  for (const Setting& change : changes) {
    if (is_table_key(change.key)) continue;
    return error(ErrorKind::kConfiguration, change.origin, ": '", change.key,
                 "' clashes with this run: it was trained on a plain table");
  }
  const Result<TableFit> fit = TableFit::read(saved.best);
  const Forecaster* model = as_forecaster(*saved.model);
  const std::string best = (summary.folder / run_files::kBest).string();
  if (!fit.ok()) return with_context(fit.status(), best);
  if (model == nullptr) return error(ErrorKind::kCheckpoint, best, ": it holds no forecaster");
  return evaluate_table(*model, *fit, saved.config.options, !sets(changes, "data.file"), summary);
}

Result<RunSummary> score_again(const fs::path& run, const Catalog& catalog, const Settings& changes,
                               const fs::path& report) {
  if (std::error_code absent; fs::exists(report, absent)) {
    return error(ErrorKind::kConfiguration, report.string(),
                 " exists; remove it, or give --report another name");
  }
  ML_ASSIGN_OR_RETURN(SavedRun saved, open_run(run, catalog));
  RunSummary summary{
      .folder = run, .training = saved.training, .weights_sha256 = weights_sha256(saved.best)};
  summary.warnings = saved.training.warnings;
  if (saved.config.options.env_kind == EnvKind::kMarket && !saved.is_on_table()) {
    ML_RETURN_IF_ERROR(score_on_market(saved, changes, report, summary));
    return summary;
  }
  if (!report.empty()) {
    return error(ErrorKind::kConfiguration, "--report needs a run that was trained on a market");
  }
  if (saved.is_on_table()) {
    ML_RETURN_IF_ERROR(score_on_table(saved, changes, summary));
    return summary;
  }
  if (!changes.empty()) {
    return error(ErrorKind::kConfiguration, changes.front().origin, ": '", changes.front().key,
                 "' clashes with this run's env.name: it was not trained on a market");
  }
  ML_ASSIGN_OR_RETURN(summary.score, score_episodes(*saved.model, saved.config.options));
  return summary;
}

}  // namespace

Result<RunSummary> evaluate(const fs::path& run, const Catalog& catalog, const Settings& changes,
                            const fs::path& report) {
  return guarded([&] { return score_again(run, catalog, changes, report); });
}

}  // namespace ml
