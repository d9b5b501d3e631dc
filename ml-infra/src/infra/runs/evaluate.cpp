#include <ml/infra/runs/evaluate.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/str_replace.h>

#include <ml/base/detail/figures.hpp>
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
#include "infra/runs/summary_json.hpp"
#include "infra/studies/folds.hpp"
#include "infra/studies/study_folder.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

bool sets(const Settings& changes, std::string_view key) {
  return std::ranges::find(changes, key, &Setting::key) != changes.end();
}

bool names_other_data(const Settings& changes) {
  return sets(changes, "data.file") || sets(changes, "data.symbol");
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

// Where a result under the stored settings is not the one that was stored.
void warn_of_changed_score(const Json& stored, const Settings& changes, RunSummary& summary) {
  const auto is_neutral = [](const Setting& change) { return change.key == "test.prior_trials"; };
  if (!std::ranges::all_of(changes, is_neutral) || stored.value("test", Json()).is_null()) return;
  const Json before = stored.flatten();
  const Json now = Json::parse(to_json(summary)).flatten();
  for (const char* key :
       {"/test/net_log_return", "/test/sharpe", "/baselines/buy_and_hold/net_log_return",
        "/baselines/random/net_log_return"}) {
    if (!before.value(key, Json()).is_number() || !now.at(key).is_number()) continue;
    const double was = before.at(key);
    const double is = now.at(key);
    if (std::abs(is - was) <= 1e-5 * std::abs(was) + 1e-9) continue;
    summary.warnings.push_back(
        concat("the score has changed: ", absl::StrReplaceAll(key + 1, {{"/", "."}}), " was ",
               figure(was, 6), " and is now ", figure(is, 6),
               stored.contains(kBasisKey)
                   ? "; the settings or the weights were edited, or this machine rounds differently"
                   : ", since fills, costs and ratios have been corrected after mltrade 0.1.0 (see "
                     "CHANGELOG.md)"));
    return;
  }
}

Status score_on_market(SavedRun& saved, const Settings& changes, const fs::path& report,
                       RunSummary& summary) {
  const RunOptions& options = saved.config.options;
  const bool trained_on_file = !options.data_file.empty();
  const bool own_data = !names_other_data(changes);
  const Provenance& provenance = saved.provenance;
  const LookId trained =
      look_id(summary.weights_sha256, provenance.data_sha256, provenance.spans.test, options);
  if (!own_data) saved.config.options.test.prior_trials = 0;  // they were looks at the test span
  ML_RETURN_IF_ERROR(apply_changes(changes, saved.config));

  ML_ASSIGN_OR_RETURN(BarFile data, load_bars(options));
  const std::string sha256 = data_sha256(data);
  const Result<Span> span =
      own_data ? test_span(sha256, provenance) : whole_span(std::ssize(data.bars));
  if (!own_data) ML_RETURN_IF_ERROR(name_data(span.status(), options));
  std::ranges::copy(data.warnings, std::back_inserter(summary.warnings));
  const Result<Market> market = market_under(provenance.fit, std::move(data), options);
  ML_RETURN_IF_ERROR(market.status());
  // Only now, since features that do not fit the run say more than that the data has changed.
  ML_RETURN_IF_ERROR(name_data(span.status(), options));
  ML_ASSIGN_OR_RETURN(const ModelStrategy trading,
                      strategy_of(*saved.model, *market, *span, options, Feed::kRowByRow));
  summary.forecast = trading.forecast;
  ML_ASSIGN_OR_RETURN(TrackRecord record, trade({{*market, *span, trading.make}}, options));

  const std::span<const Bar> bars = span->of(market->bars());
  const Look look = look_of(record, summary.weights_sha256, sha256, options);
  if (own_data && !options.test.enabled)
    ML_RETURN_IF_ERROR(note_in_folder(summary.folder, {&look, 1}));
  // The ledger may not know the run: it may be another user's, or older than the ledger.
  if (own_data && options.test.enabled) note_in_ledger(std::vector{Look{trained, look.probes}});
  const std::int64_t seen = trained_on_file ? bars_seen(bars, provenance) : 0;
  Judgement result = judge({&record, 1}, {&look, 1}, options, summary.folder, seen);
  result.score.span = own_data ? ScoredSpan::kTest : ScoredSpan::kAll;
  summary.score = std::move(result.score);
  const auto warnings = std::back_inserter(summary.warnings);
  if (!own_data) std::ranges::copy(other_data_warnings(bars, provenance, seen), warnings);
  std::ranges::copy(result.warnings, warnings);
  warn_of_changed_score(saved.summary, changes, summary);
  if (report.empty()) return ok();
  return write_run_report(summary, std::move(record), summary.folder / run_files::kMetrics, report);
}

Result<RunSummary> score_folds_again(const fs::path& study, const Catalog& catalog,
                                     const Settings& changes, const fs::path& report) {
  ML_ASSIGN_OR_RETURN(SavedWalk saved, open_walk(study, catalog));
  RunOptions& options = saved.config.options;
  RunOptions trained = options;
  ML_RETURN_IF_ERROR(apply_changes(changes, saved.config));
  ML_ASSIGN_OR_RETURN(const BarFile data, load_bars(options));
  settle_volume_unit(data, trained.market);
  if (!sets(changes, "data.volume_unit")) options.market.volume_unit = trained.market.volume_unit;
  Executor executor;
  ML_ASSIGN_OR_RETURN(TradedFolds traded,
                      trade_folds(saved.folds, data, options, catalog, executor));

  note_in_ledger(looks_of(traded, trained));
  const std::vector<Look> looks = looks_of(traded, options);
  Judgement result = judge(traded.seeds, looks, options, study);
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

Result<RunSummary> score_again(const fs::path& folder, const Catalog& catalog,
                               const Settings& changes, const fs::path& report) {
  if (std::error_code absent; fs::exists(report, absent)) {
    return error(ErrorKind::kConfiguration, report.string(),
                 " exists; remove it, or give --report another name");
  }
  const bool own_data = !names_other_data(changes);
  ML_RETURN_IF_ERROR(recover_folder(folder, run_files::kSummary));
  if (own_data && command_in(folder) == kWalkForwardCommand) {
    return score_folds_again(folder, catalog, changes, report);
  }
  ML_ASSIGN_OR_RETURN(const fs::path run, run_of(folder));
  ML_ASSIGN_OR_RETURN(SavedRun saved, open_run(run, catalog));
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
