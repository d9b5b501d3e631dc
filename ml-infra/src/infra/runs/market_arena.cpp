#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <utility>

#include <ml/core/device/memory.hpp>

#include "infra/config/keys.hpp"
#include "infra/forecasts/summary.hpp"
#include "infra/forecasts/trading.hpp"
#include "infra/runs/arena.hpp"
#include "infra/runs/bar_source.hpp"
#include "infra/runs/provenance.hpp"
#include "infra/runs/run_score.hpp"
#include "infra/runs/summary_json.hpp"
#include "infra/runs/task.hpp"

namespace ml {
namespace {

class MarketArena final : public TradingArena {
 public:
  MarketArena(RunOptions options, Market market, Spans spans, std::string sha256)
      : options_(std::move(options)),
        market_(std::move(market)),
        spans_(spans),
        provenance_(Provenance::of(market_, spans_, std::move(sha256))) {}

  std::string description() const override {
    return concat(spans_.train.size(), " bars of ",
                  options_.data_file.empty() ? "the synthetic market" : options_.data_file);
  }

  std::string identity() const override {
    const Bars& bars = market_.bars();
    return concat(bars.size(), " bars from ", format_time(bars.front().time_ns), " to ",
                  format_time(bars.back().time_ns), " with the SHA-256 ", provenance_.data_sha256);
  }

  std::int64_t validation_steps() const override { return spans_.validation.size(); }
  void stamp(Checkpoint& checkpoint) const override { provenance_.write(checkpoint); }

  const Market& market() const override { return market_; }
  const Spans& spans() const override { return spans_; }
  Result<StrategyFactory> strategy(const Model& model, Span span) const override {
    ML_ASSIGN_OR_RETURN(ModelStrategy trading,
                        strategy_of(model, market_, span, options_, Feed::kBlocks));
    return std::move(trading.make);
  }

  Result<Validation> validate(const Model& model) const override {
    ML_ASSIGN_OR_RETURN(const ModelStrategy trading,
                        strategy_of(model, market_, spans_.validation, options_, Feed::kBlocks));
    ML_ASSIGN_OR_RETURN(const Strategy strategy, trading.make(market_));
    ML_ASSIGN_OR_RETURN(const Backtest result,
                        backtest(market_, spans_.validation, strategy, options_.seed));
    Validation validation{result.performance.net_log_return, json_of(result.performance)};
    if (trading.forecast) {
      validation.score = -trading.forecast->loss;
      validation.figures.update(json_of(*trading.forecast));
    }
    return validation;
  }

  std::optional<std::string> outlook(const RunFolder& folder) const override {
    return test_outlook(market_, spans_.test, options_, folder.path());
  }

  Result<std::vector<std::string>> test(const Model& model, const RunFolder& folder,
                                        RunSummary& summary) const override {
    ML_ASSIGN_OR_RETURN(const ModelStrategy trading,
                        final_strategy(model, market_, spans_, options_, folder));
    summary.forecast = trading.forecast;
    ML_ASSIGN_OR_RETURN(auto warnings,
                        score_run(market_, provenance_, trading.make, options_, folder, summary));
    std::ranges::copy(trading.warnings, std::back_inserter(warnings));
    return warnings;
  }

 private:
  RunOptions options_;
  Market market_;
  Spans spans_;
  Provenance provenance_;
};

Result<Spans> split_with_gap(const Bars& bars, const RunOptions& options, int least_gap) {
  SplitOptions split = options.split;
  split.gap = std::max(split.gap, least_gap);
  const Result<Spans> spans = split_bars(bars, split);
  return spans.ok() ? spans : name_data(spans.status(), options);
}

// What trades only in whole units cannot be ordered in fractions. But volumes are also rounded, so
// this is assumed only where it costs the position little.
bool trades_in_whole_units(const BarFile& data, Span train, const MarketOptions& market) {
  const std::span<const double> adjustments = values_of(data.extra_columns, kAdjustmentColumn);
  const double small_price =
      0.01 * market.account.equity * market.account.leverage / market.instrument.multiplier;
  bool has_volume = false;
  for (std::int64_t index = train.begin; index < train.end; ++index) {
    const Bar& bar = data.bars[index];
    const auto is_whole = [](double volume) {
      return std::abs(volume - std::round(volume)) <= 1e-12 * volume;
    };
    const double traded = adjustments.empty() ? bar.volume : bar.volume * adjustments[index];
    if (bar.close > small_price || !(is_whole(bar.volume) || is_whole(traded))) return false;
    has_volume = has_volume || bar.volume > 0;
  }
  return has_volume && market.volume_unit == VolumeUnit::kContracts;
}

// Before the features are worked out, so that a run which cannot fit is refused at once.
Status fit_to_market(Recipe& recipe, const BarFile& data, Span train, const RunOptions& options,
                     Device device, OpenArena& open) {
  constexpr std::int64_t kShortSpan = 5000;
  const int features = kMarketFeatures + static_cast<int>(data.extra_features.size());
  const int observed = observation_size_for(features);
  // The features stand twice for a while: as they are, and normalised.
  const std::int64_t on_host =
      std::ssize(data.bars) * (kBytesOf<MarketBar<double>> + (2 * kBytesOf<float> * observed));
  ML_RETURN_IF_ERROR(check_memory(c10::kCPU, on_host, "the features", "the number of bars"));
  Task& task = open.task = task_for(options, device);
  if (device.is_cpu()) task.memory.taken.add("the features", on_host, "the number of bars");

  task.bars = train.size();
  task.columns = {.inputs = features, .targets = 1};
  if (as_forecaster(recipe) == nullptr) {
    task.spec = MarketEnv::spec_for(observed, options.env);
    task.memory = MarketEnv::budget_after(std::move(task.memory), task.bars, observed);
    task.memory =
        budget_after_curiosity(std::move(task.memory), options.curiosity, task.spec, device);
  }
  ML_ASSIGN_OR_RETURN(open.sizing, recipe.fit(task));
  if (train.size() < kShortSpan) {
    open.sizing.warnings.push_back(concat(kShortSpanWarning, ", at ", train.size(),
                                          " bars: a model can learn it by heart. Training takes ",
                                          open.sizing.steps, " steps"));
  }
  return ok();
}

}  // namespace

Result<OpenArena> open_market(RunOptions& options, Recipe& recipe, Device device,
                              BarSource& source) {
  const ForecastRecipe* forecaster = as_forecaster(recipe);
  if (forecaster != nullptr) ML_RETURN_IF_ERROR(check_forecaster_keys(options));
  ML_ASSIGN_OR_RETURN(BarFile data, source.bars(options));
  settle_volume_unit(data, options.market);

  ML_ASSIGN_OR_RETURN(Spans spans, split_with_gap(data.bars, options, 0));
  if (!options.market.instrument.lot && !options.data_file.empty() &&
      trades_in_whole_units(data, spans.train, options.market)) {
    options.market.instrument.lot = 1;
  }
  OpenArena open{.warnings = std::move(data.warnings)};
  if (const auto idle = changed_keys(options.synthetic);
      !idle.empty() && !options.data_file.empty()) {
    open.warnings.push_back(
        concat(idle.front().key, " has no effect, since the bars come from a file"));
  }
  ML_RETURN_IF_ERROR(fit_to_market(recipe, data, spans.train, options, device, open));
  const Sizing& sizing = open.sizing;
  ML_ASSIGN_OR_RETURN(spans, split_with_gap(data.bars, options, sizing.lookahead_bars));
  ML_ASSIGN_OR_RETURN(const auto features, source.features(data, options.market.session));
  Result<Market> market = Market::create(std::move(data.bars), *features, options.market,
                                         spans.train, std::move(data.extra_columns));
  if (!market.ok()) return name_data(market.status(), options);

  if (!options.data_file.empty() && options.data_file != kStandardInput) {
    options.data_file = std::filesystem::absolute(options.data_file);
  }

  MarketEnvOptions sized = options.env;
  sized.count = sizing.environments;
  sized.seed = options.seed;
  sized.planned_steps = sizing.steps;
  if (forecaster != nullptr) {
    ML_RETURN_IF_ERROR(
        name_data(check_windows(spans, forecaster->shape(), options.test.enabled), options));
    open.series = series_of(*market, spans.train).series;
  } else {
    ML_ASSIGN_OR_RETURN(open.env, MarketEnv::create(*market, spans.train, sized, device));
  }
  std::ranges::copy(market_warnings(*market, spans.train), std::back_inserter(open.warnings));
  open.arena = std::make_unique<MarketArena>(options, *std::move(market), spans, source.sha256());
  return open;
}

}  // namespace ml
