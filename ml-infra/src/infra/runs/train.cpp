#include <ml/infra/runs/train.hpp>

#include <algorithm>

#include <ml/base/storage/file.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/infra/data/feature_table.hpp>

#include "infra/runs/ledgers.hpp"
#include "infra/runs/run_folder.hpp"
#include "infra/runs/scoring.hpp"
#include "infra/runs/training_loop.hpp"

namespace ml {
namespace {

constexpr int kValidationLagOnCuda = 4;

// All that must exist before anything is written.
struct Setup {
  Device device;
  Market market;
  Spans spans;
  Sizing sizing;
  std::unique_ptr<Trainable> trainer;
  std::int64_t iterations = 0;
  std::vector<std::string> warnings;
};

Result<Spans> split_with_gap(const Bars& bars, const RunOptions& options, int least_gap) {
  SplitOptions split = options.split;
  split.gap = std::max(split.gap, least_gap);
  const Result<Spans> spans = split_bars(bars, split);
  return spans.ok() ? spans : name_data(spans.status(), options);
}

// Settles in `config` what was left at auto, so that the saved configuration repeats the run.
Result<Setup> set_up(RunConfig& config) {
  RunOptions& options = config.options;
  ML_ASSIGN_OR_RETURN(const Device device, select_device(options.device));
  ML_ASSIGN_OR_RETURN(BarFile data, load_bars(options));
  if (data.volume_is_ticks) options.market.volume_unit = VolumeUnit::kTicks;

  ML_ASSIGN_OR_RETURN(Spans spans, split_with_gap(data.bars, options, 0));
  ML_ASSIGN_OR_RETURN(
      const Sizing sizing,
      config.recipe->fit({.device = device, .bars = spans.train.size(), .steps = options.steps}));
  ML_ASSIGN_OR_RETURN(spans, split_with_gap(data.bars, options, sizing.lookahead_bars));
  ML_ASSIGN_OR_RETURN(const FeatureTable features, features_of(data, options.market.session));
  Result<Market> market = Market::create(std::move(data.bars), features, options.market,
                                         spans.train, std::move(data.extra_columns));
  if (!market.ok()) return name_data(market.status(), options);

  options.env.count = sizing.environments;
  options.env.seed = options.seed;
  ML_ASSIGN_OR_RETURN(auto env, MarketEnv::create(*market, spans.train, options.env, device));
  ML_ASSIGN_OR_RETURN(auto trainer,
                      config.recipe->create(std::move(env), {.seed = options.seed,
                                                             .path = options.path,
                                                             .precision = options.precision,
                                                             .planned_steps = sizing.steps}));

  options.steps = sizing.steps;
  options.device = device.str();
  options.path = trainer->execution().path;
  options.precision = trainer->execution().precision;
  options.validation.lag =
      options.validation.lag.value_or(device.is_cuda() ? kValidationLagOnCuda : 0);
  if (!options.data_file.empty() && options.data_file != kStandardInput) {
    options.data_file = std::filesystem::absolute(options.data_file);
  }

  std::vector<std::string> warnings = std::move(data.warnings);
  std::ranges::copy(sizing.warnings, std::back_inserter(warnings));
  std::ranges::copy(market_warnings(*market, spans.train), std::back_inserter(warnings));
  const std::int64_t iterations = ((sizing.steps - 1) / trainer->steps_per_iteration()) + 1;
  return Setup{.device = device,
               .market = *std::move(market),
               .spans = spans,
               .sizing = sizing,
               .trainer = std::move(trainer),
               .iterations = iterations,
               .warnings = std::move(warnings)};
}

std::string announcement(const RunOptions& options, const Setup& setup, const RunFolder& folder) {
  return concat("training ", options.model, " on ", setup.spans.train.size(), " bars of ",
                options.data_file.empty() ? "the synthetic market" : options.data_file, " (",
                options.device, ", ", name_of(options.path), ", ", name_of(options.precision),
                ") into ", folder.path().string());
}

Result<LoopOutcome> fit_model(const RunOptions& options, const Setup& setup,
                              const Registry& catalog, const RunFolder& folder,
                              const RunObserver& observer) {
  const auto validate = [&](const Checkpoint& checkpoint) -> Result<Performance> {
    ML_ASSIGN_OR_RETURN(const Backtest result,
                        backtest_checkpoint(checkpoint, catalog, setup.market,
                                            setup.spans.validation, options.seed));
    return result.performance;
  };
  const LoopPlan plan{.iterations = setup.iterations,
                      .validation = options.validation,
                      .provenance = Provenance::of(setup.market, setup.spans),
                      .validate = validate};
  return run_training_loop(*setup.trainer, plan, folder, observer);
}

TrainingRecord record_of(const RunOptions& options, const Setup& setup,
                         const LoopOutcome& outcome) {
  return {.model = options.model,
          .device = options.device,
          .hardware = capabilities_of(setup.device).name,
          .path = std::string(name_of(options.path)),
          .path_reason = setup.trainer->execution().reason,
          .precision = std::string(name_of(options.precision)),
          .seed = options.seed,
          .environments = setup.sizing.environments,
          .planned_steps = setup.iterations * setup.trainer->steps_per_iteration(),
          .steps = outcome.last.steps,
          .seconds = outcome.seconds,
          .best_steps = outcome.best.steps,
          .best_validation = outcome.best.performance.net_log_return,
          .last_weights_sha256 = weights_sha256(*outcome.last.checkpoint),
          .warnings = setup.sizing.warnings};
}

Status write_results(const RunSummary& summary, const Backtest& test, const RunFolder& folder) {
  ML_RETURN_IF_ERROR(write_file_atomically(folder.file(run_files::kEquity), equity_csv(test)));
  ML_RETURN_IF_ERROR(write_file_atomically(folder.file(run_files::kOrders), orders_csv(test)));
  ML_RETURN_IF_ERROR(write_file_atomically(folder.file(run_files::kSummary), to_json(summary)));
  return folder.commit();
}

Result<RunSummary> run(RunConfig& config, const Registry& catalog, const Destination& destination,
                       const RunObserver& observer) {
  const RunOptions& options = config.options;
  OptionSet declared;
  declare(declared, config);
  ML_RETURN_IF_ERROR(declared.validate());
  ML_RETURN_IF_ERROR(RunFolder::check(destination.folder, destination.replace));
  ML_ASSIGN_OR_RETURN(const Setup setup, set_up(config));

  ML_ASSIGN_OR_RETURN(const auto folder,
                      RunFolder::claim(destination.folder, destination.replace, options.model));
  ML_RETURN_IF_ERROR(folder->write_config(to_yaml(declared)));
  RunSummary summary{.folder = folder->path()};
  const auto warn = [&](const std::string& warning) {
    if (std::ranges::find(summary.warnings, warning) != summary.warnings.end()) return;
    summary.warnings.push_back(warning);
    observer.on_warning(warning);
  };
  std::ranges::for_each(setup.warnings, warn);
  observer.on_note(announcement(options, setup, *folder));

  ML_ASSIGN_OR_RETURN(const LoopOutcome outcome,
                      fit_model(options, setup, catalog, *folder, observer));
  summary.training = record_of(options, setup, outcome);

  const Checkpoint& best = *outcome.best.checkpoint;
  ML_ASSIGN_OR_RETURN(const Backtest test, backtest_checkpoint(best, catalog, setup.market,
                                                               setup.spans.test, options.seed));
  ML_ASSIGN_OR_RETURN(summary.score, make_scorecard(test, setup.market, setup.spans.test, options));
  summary.weights_sha256 = weights_sha256(best);
  std::ranges::for_each(score_warnings(test), warn);
  ML_RETURN_IF_ERROR(write_results(summary, test, *folder));
  return summary;
}

}  // namespace

Result<RunSummary> train(RunConfig config, const Registry& catalog, const Destination& destination,
                         const RunObserver& observer) {
  return guarded([&] { return run(config, catalog, destination, observer); });
}

}  // namespace ml
