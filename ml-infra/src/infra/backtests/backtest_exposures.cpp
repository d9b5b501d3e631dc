#include <ml/infra/backtests/backtest_exposures.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/storage/detail/file.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/infra/report/report.hpp>
#include <ml/runtime/keys.hpp>

#include "infra/backtests/bar_exposures.hpp"
#include "infra/backtests/evaluate_exposures.hpp"
#include "infra/backtests/exposure_source.hpp"
#include "infra/config/study_options.hpp"
#include "infra/evaluation/csv_files.hpp"
#include "infra/evaluation/looks.hpp"
#include "infra/evaluation/read_summary.hpp"
#include "infra/evaluation/scoring.hpp"
#include "infra/tasks/task.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

// Exposures that have been traded, and await their verdict.
struct TradedExposures {
  RunOptions options;
  std::string csv;
  TrackRecord record;
  Look look;
  std::vector<std::string> warnings;
};

// On the bars of the training span that lie before the scored ones.
LinearModel linear_before(const PreparedMarket& market, Span scored) {
  Span train = market.spans.train;
  train.end =
      std::clamp<std::int64_t>(scored.begin - market.options.split.gap, train.begin, train.end);
  return fit_linear(market.panel, train);
}

Result<TradedExposures> trade_exposures(RunOptions options, const Exposures& exposures) {
  ML_RETURN_IF_ERROR(validate(options));
  ML_ASSIGN_OR_RETURN(ExposureInputs inputs, load_exposures(std::move(options), exposures));
  const PreparedMarket& market = inputs.market;
  ML_ASSIGN_OR_RETURN(
      const BarExposures placed,
      BarExposures::place(market.panel, std::exchange(inputs.series, {}), inputs.times));
  TradedExposures traded{
      .options = market.options, .csv = placed.csv(), .warnings = market.warnings};
  const auto [order, urgency] = market.options.backtest;
  if (order != OrderType::kMarket && !market.panel.fit().has_ranges) {
    return error(ErrorKind::kConfiguration,
                 "backtest.order needs bars with a high and a low, and these have only closes; "
                 "leave it out");
  }
  const TradedSpan span{market.panel, placed.span(), copies_of(placed.strategy({order, urgency})),
                        /*allows_any_size=*/true};
  ML_ASSIGN_OR_RETURN(traded.record,
                      trade({{span, linear_before(market, placed.span())}}, market.options));
  if (inputs.is_trusted) {
    traded.options.data.trusted_features.emplace_back(kExposureColumn);
    traded.record.options.trusted_features.emplace_back(kExposureColumn);
  } else {
    add_warnings(traded.record.look_ahead, placed.look_ahead());
  }
  add_warnings(traded.warnings, placed.warnings(traded.record.judged().backtest));
  traded.look =
      look_of(traded.record, runtime::sha256_of(traded.csv), market.data_sha256, market.options);
  return traded;
}

RunSummary judge(const TradedExposures& traded, const fs::path& folder, const Json& stored = {}) {
  AssessedScore result =
      score_with_verdict({&traded.record, 1}, {&traded.look, 1}, traded.options, folder, stored);
  result.score.span = ScoredSpan::kGiven;
  RunSummary summary{.folder = folder,
                     .training = {.model = kExposuresModel, .seed = traded.options.seed},
                     .weights_sha256 = traded.look.id.model,
                     .score = std::move(result.score),
                     .warnings = traded.warnings};
  add_warnings(summary.warnings, result.warnings);
  return summary;
}

// Without the keys of training.
std::string config_of(RunOptions options) {
  options.test.enabled = true;
  OptionSet kept;
  kept.add("seed", options.seed, "");
  kept.add("data.file", options.data_file, "");
  declare(kept, options.data);
  declare(kept, options.market);
  kept.add("instruments.file", options.instruments_file, "");
  declare(kept, options.synthetic);
  declare(kept, options.split);
  declare(kept, options.test);
  declare(kept, options.replay);
  declare(kept, options.backtest);
  return to_yaml(kept);
}

}  // namespace

Result<RunSummary> backtest_exposures(RunOptions options, const Exposures& exposures,
                                      const Destination& destination) {
  return guarded([&]() -> Result<RunSummary> {
    const auto use = destination.replace ? RunFolder::Use::kReplace : RunFolder::Use::kNew;
    for (const fs::path& input : std::vector<fs::path>{
             options.data_file, exposures.file, options.replay.quotes, options.replay.trades})
      ML_RETURN_IF_ERROR(check_data_is_kept(destination, input));
    ML_RETURN_IF_ERROR(RunFolder::check(destination.folder, use));
    ML_ASSIGN_OR_RETURN(TradedExposures traded, trade_exposures(std::move(options), exposures));

    ML_ASSIGN_OR_RETURN(const auto folder,
                        RunFolder::claim(destination.folder, use, kExposuresModel));
    ML_RETURN_IF_ERROR(folder->write_config(config_of(traded.options)));
    ML_RETURN_IF_ERROR(
        note_in_folder(folder->path(), {&traded.look, 1}, folder->file(run_files::kLooks)));
    RunSummary summary = judge(traded, folder->path());
    ML_RETURN_IF_ERROR(write_file_atomically(folder->file(run_files::kGivenExposures), traded.csv));
    ML_RETURN_IF_ERROR(write_backtest(traded.record.backtest, folder->writing_to()));
    if (const auto& replayed = traded.record.replayed)
      ML_RETURN_IF_ERROR(
          write_backtest(replayed->backtest, folder->writing_to(), run_files::kReplayedPrefix));
    ML_RETURN_IF_ERROR(
        write_run_report(summary, std::move(traded.record), {}, folder->file(run_files::kReport)));
    ML_RETURN_IF_ERROR(folder->commit(to_json(summary)));
    return summary;
  });
}

Result<RunSummary> backtest_exposures(const Settings& settings, const Catalog& catalog,
                                      const Exposures& exposures, const Destination& destination) {
  ML_ASSIGN_OR_RETURN(const StudySettings parts, StudySettings::from(settings));
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(parts.run, catalog));
  return backtest_exposures(std::move(config.options), exposures, destination);
}

Result<RunSummary> evaluate_exposures(const fs::path& folder, const Catalog& catalog,
                                      const Settings& changes, const fs::path& report) {
  ML_ASSIGN_OR_RETURN(const Json stored, read_summary(folder / run_files::kSummary));
  ML_ASSIGN_OR_RETURN(const Settings settings, read_settings(folder / run_files::kConfig));
  ML_ASSIGN_OR_RETURN(RunOptions options, options_after(settings, changes, catalog));
  ML_ASSIGN_OR_RETURN(
      TradedExposures traded,
      trade_exposures(std::move(options), {.file = folder / run_files::kGivenExposures}));
  ML_RETURN_IF_ERROR(check_changes_apply(changes, traded.options.market));
  RunSummary summary = judge(traded, folder, stored);
  warn_of_changed_score(stored, changes, summary);
  if (!report.empty())
    ML_RETURN_IF_ERROR(write_run_report(summary, std::move(traded.record), {}, report));
  return summary;
}

}  // namespace ml
