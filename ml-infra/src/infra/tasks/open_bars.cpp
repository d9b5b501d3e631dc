// From a configuration to a market with its spans, and a recipe that fits them.
#include <algorithm>
#include <cmath>
#include <utility>

#include <ml/core/device/memory.hpp>

#include "infra/config/idle_keys.hpp"
#include "infra/config/keys.hpp"
#include "infra/tasks/bars_task.hpp"
#include "infra/tasks/kinds.hpp"

namespace ml {
namespace {

Status check_forecaster_keys(const RunOptions& options) {
  ML_RETURN_IF_ERROR(check_idle_keys(
      options,
      [](const std::string& key) {
        return starts_with_any(key, {"env.", "curiosity.", "reward."});
      },
      concat("model=", options.model, ": it is for an agent")));
  return check_idle_keys(
      options,
      [](const std::string& key) { return key == "forecast.columns" || key == "forecast.split"; },
      "bars: it is for a table; use the keys under split and data, or set forecast.input=table");
}

// That validation and test each hold a forecast, and no test window a training label.
Status check_windows(const Spans& spans, SampleWindow window, bool tests) {
  const std::int64_t shorter =
      std::min(spans.validation.size(), (tests ? spans.test : spans.validation).size());
  if (shorter <= window.horizon) {
    return error(ErrorKind::kData, "a span of ", shorter, " bars holds no forecast of ",
                 window.horizon, "; lower forecast.horizon, or use a longer file");
  }
  const std::int64_t between = spans.test.begin - spans.train.end;
  if (!tests || between >= window.lookback - 1) return ok();
  return error(ErrorKind::kData, "only ", between, " bars lie between training and test, so a test",
               " window would hold training labels; lower forecast.lookback, or use a longer file");
}

Result<Spans> split_with_gap(const Bars& bars, const RunOptions& options, int min_gap) {
  SplitOptions split = options.split;
  split.gap = std::max(split.gap, min_gap);
  return name_data(split_bars(bars, split), options);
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
Result<Task> task_on(const BarFile& data, Span train, const RunConfig& config, Device device) {
  const RunOptions& options = config.options;
  const int features = kMarketFeatures + static_cast<int>(data.extra_features.size());
  const int observed = observation_size_for(features);
  // The features stand twice for a while: as they are, and normalised.
  const std::int64_t on_host =
      std::ssize(data.bars) * (kBytesOf<MarketBar<double>> + (2 * kBytesOf<float> * observed));
  ML_RETURN_IF_ERROR(check_memory(c10::kCPU, on_host, "the features", "the number of bars"));

  Task task = task_for(options, device);
  if (device.is_cpu()) task.memory.taken.add("the features", on_host, "the number of bars");
  task.bars = train.size();
  task.columns = {.inputs = features, .targets = 1};
  if (config.recipe->learns_from() == LearnsFrom::kEnvironment) {
    task.spec = MarketEnv::spec_for(observed, options.env);
    task.memory = MarketEnv::budget_after(std::move(task.memory), task.bars, observed);
    task.memory =
        budget_after_curiosity(std::move(task.memory), options.curiosity, task.spec, device);
  }
  return task;
}

}  // namespace

Result<OpenTask> open_bars(RunConfig config, Device device, DataCache& cache) {
  constexpr std::int64_t kShortSpan = 5000;
  RunOptions& options = config.options;
  const LearnsFrom learns_from = config.recipe->learns_from();
  if (learns_from == LearnsFrom::kSeries) ML_RETURN_IF_ERROR(check_forecaster_keys(options));
  ML_ASSIGN_OR_RETURN(BarFile data, cache.bars(options));
  settle_volume_unit(data, options.market);
  ML_ASSIGN_OR_RETURN(Spans spans, split_with_gap(data.bars, options, 0));
  if (!options.market.instrument.lot && !options.data_file.empty() &&
      trades_in_whole_units(data, spans.train, options.market)) {
    options.market.instrument.lot = 1;
  }
  std::vector<std::string> warnings = std::move(data.warnings);
  if (const auto idle = changed_keys(options.synthetic);
      !idle.empty() && !options.data_file.empty()) {
    warnings.push_back(concat(idle.front().key, " has no effect, since the bars come from a file"));
  }

  ML_ASSIGN_OR_RETURN(Task task, task_on(data, spans.train, config, device));
  ML_ASSIGN_OR_RETURN(Sizing sizing, fit_recipe(config, task));
  if (task.bars < kShortSpan) {
    sizing.warnings.push_back(concat(kShortSpanWarning, ", at ", task.bars,
                                     " bars: a model can learn it by heart. Training takes ",
                                     sizing.steps, " steps"));
  }
  ML_ASSIGN_OR_RETURN(spans, split_with_gap(data.bars, options, sizing.lookahead_bars));

  ML_ASSIGN_OR_RETURN(const auto features, cache.features(data, options.market.session));
  ML_ASSIGN_OR_RETURN(Market market,
                      name_data(Market::create(std::move(data.bars), *features, options.market,
                                               spans.train, std::move(data.extra_columns)),
                                options));
  make_data_path_absolute(options);
  ML_RETURN_IF_ERROR(
      name_data(check_windows(spans, config.recipe->window(), options.test.enabled), options));
  std::ranges::copy(market_warnings(market, spans.train), std::back_inserter(warnings));

  const SplitMarket bars{std::move(market), spans};
  const auto own = make_bars_task(options, learns_from, bars, cache.sha256());
  return OpenTask{own,
                  ResolvedConfig(std::move(config)),
                  std::move(task),
                  std::move(sizing),
                  std::move(warnings),
                  bars};
}

}  // namespace ml
