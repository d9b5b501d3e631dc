#include "infra/evaluation/saved_run.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <absl/strings/str_replace.h>

#include <ml/base/detail/figures.hpp>
#include <ml/infra/data/read_panel.hpp>

#include "infra/config/keys.hpp"
#include "infra/evaluation/analysis.hpp"
#include "infra/evaluation/read_summary.hpp"
#include "infra/evaluation/summary_json.hpp"
#include "infra/storage/run_folder.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

bool sets(const Settings& changes, std::string_view key) {
  return std::ranges::find(changes, key, &Setting::key) != changes.end();
}

Status read_config(const fs::path& file, const Catalog& catalog, SavedRun& saved) {
  ML_ASSIGN_OR_RETURN(saved.settings, read_settings(file));
  ML_ASSIGN_OR_RETURN(const RunConfig config, configure(saved.settings, catalog));
  saved.options = config.options;
  return ok();
}

}  // namespace

Result<fs::path> run_of(const fs::path& folder) {
  ML_RETURN_IF_ERROR(recover_folder((folder / "..").lexically_normal(),
                                    run_files::kSummary));  // it may be a study's
  ML_RETURN_IF_ERROR(recover_folder(folder, run_files::kSummary));
  std::error_code absent;
  if (!fs::exists(folder / study_files::kConfig, absent)) return folder;
  for (const char* name : {study_files::kBestRun, study_files::kFinalRun}) {
    ML_RETURN_IF_ERROR(recover_folder(folder / name, run_files::kSummary));
    if (fs::exists(folder / name / run_files::kConfig, absent)) return folder / name;
  }
  return error(ErrorKind::kCheckpoint, folder.string(), ": this study holds no run yet; tune ",
               "--resume writes best/, and walkforward --resume --final writes final/");
}

Result<SavedRun> open_run(const fs::path& run, const Catalog& catalog) {
  std::error_code absent;
  if (!fs::exists(run / run_files::kConfig, absent)) {
    return error(ErrorKind::kCheckpoint, run.string(),
                 ": no run is here; give a folder that mltrade train wrote");
  }
  if (!fs::exists(run / run_files::kSummary, absent)) {
    return error(ErrorKind::kCheckpoint, run.string(), ": the run has no ", run_files::kSummary,
                 ", so it did not finish; wait for it, or finish it with train --resume");
  }
  if (holds_backtest(run))
    return error(ErrorKind::kCheckpoint, run.string(),
                 ": this is a backtest of exposures, and holds no model");
  SavedRun saved;
  ML_ASSIGN_OR_RETURN(saved.summary, read_summary(run / run_files::kSummary));
  try {
    saved.training = training_record_from(saved.summary);
    saved.analysis = analysis_from(saved.summary);
  } catch (const Json::exception& failure) {
    return damaged_summary(run / run_files::kSummary, failure);
  }
  const Status read = read_config(run / run_files::kConfig, catalog, saved);
  if (!read.ok()) return error(ErrorKind::kCheckpoint, message_of(read));

  const fs::path best = run / run_files::kBest;
  ML_ASSIGN_OR_RETURN(saved.best, load_checkpoint(best));
  Result<std::unique_ptr<Model>> model = catalog.load(saved.best);
  if (!model.ok()) return with_context(model.status(), best.string());
  saved.model = *std::move(model);
  if (!saved.options.is_on_bars()) return saved;
  Result<Provenance> provenance = Provenance::read(saved.best);
  if (!provenance.ok()) return with_context(provenance.status(), best.string());
  saved.provenance = *std::move(provenance);
  saved.options.market.instruments = saved.provenance.instruments;
  return saved;
}

bool names_other_data(const Settings& changes) {
  return sets(changes, "data.file") || sets(changes, "data.symbol") ||
         sets(changes, "data.symbols");
}

Result<RunOptions> options_after(const Settings& stored, const Settings& changes,
                                 const Catalog& catalog) {
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(stored, catalog));
  const bool was_portfolio = config.options.is_portfolio();
  DataOptions& data = config.options.data;
  if (names_other_data(changes)) {  // these were of the old data
    if (sets(changes, "data.file") || sets(changes, "data.symbols")) data.symbol.clear();
    data.symbols.clear();
    config.options.test.prior_trials = 0;
    config.options.replay = {};
  }
  OptionSet options;
  declare(options, config);
  ML_RETURN_IF_ERROR(apply_settings(changes, options));
  if (was_portfolio && names_other_data(changes) && data.symbols.empty())
    data.symbols = {data.symbol.empty() ? kAllSymbols : std::exchange(data.symbol, "")};

  constexpr std::array kSections = {
      "account.", "sizing.", "instrument.",       "instruments.",
      "costs.",   "carry.",  "session.",          "orders.",
      "data.",    "replay.", "test.prior_trials", "forecast.cost_margin"};
  for (const Setting& change : changes) {
    if (starts_with_any(change.key, kSections)) continue;
    return error(
        ErrorKind::kConfiguration, change.origin, ": '", change.key,
        "' was settled by training; only keys under account, sizing, instrument, costs, carry,",
        " session, orders, data and replay, instruments.file, test.prior_trials and "
        "forecast.cost_margin "
        "can change now");
  }
  return config.options;
}

Status check_changes_apply(const Settings& changes, const MarketOptions& market) {
  if (!market.instruments) return ok();
  for (const auto& [symbol, row] : *market.instruments) {
    const bool has_spread = row.contains("costs.spread_bps") || row.contains("costs.spread_ticks");
    for (const Setting& change : changes) {
      if (!row.contains(change.key) && !(has_spread && change.key.starts_with("costs.spread_")))
        continue;
      return error(ErrorKind::kConfiguration, change.origin, ": '", change.key,
                   "' would not apply to '", symbol,
                   "', which has its own in instruments.file; give a changed table with --set "
                   "instruments.file");
    }
  }
  return ok();
}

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

}  // namespace ml
