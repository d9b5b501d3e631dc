// From a configuration to the task on its bars: reading, splitting, sizing and screening.
#include <algorithm>
#include <iterator>
#include <utility>

#include <ml/base/market/signal/screening.hpp>

#include "infra/config/keys.hpp"
#include "infra/tasks/bars_task.hpp"
#include "infra/tasks/kinds.hpp"
#include "infra/tasks/split_market.hpp"

namespace ml {
namespace {

Status check_no_agent_keys(const RunOptions& options, LearnsFrom learns_from) {
  ML_RETURN_IF_ERROR(check_unused_keys(
      options,
      [learns_from](const std::string& key) {
        const bool is_read = key == "reward.risk_aversion" && learns_from == LearnsFrom::kMarket;
        return starts_with_any(key, {"env.", "curiosity.", "reward."}) && !is_read;
      },
      concat("model=", options.model, ": it is for an agent")));
  return check_unused_keys(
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

// Before the features are worked out, so that a run which cannot fit is refused at once.
Result<Task> task_on(const MarketData& data, Span train, const RunConfig& config, Device device) {
  const RunOptions& options = config.options;
  const int features = count_features(data, options.market);
  const int observed = observation_size_for(features);
  ML_ASSIGN_OR_RETURN(const std::int64_t on_host, check_room_for_features(data, options.market));

  Task task = task_for(options, device);
  if (device.is_cpu()) task.memory.taken.add(kFeaturesPart, on_host, "the number of bars");
  task.bars = task.instruments = 0;
  task.times = train.size();
  for (const InstrumentBars& own : data.instruments) {
    const std::int64_t first = options.is_portfolio() ? warmup_bars(options.market.features) : 0;
    const std::int64_t bars = bars_within(own.bars, first, data.bars(), train).size();
    task.bars += bars;
    task.instruments += bars > 0 ? 1 : 0;
  }
  if (task.bars == 0) {
    return with_data_name(
        error(ErrorKind::kData, "no instrument has a bar in the training span after",
              " its warm-up; use a longer file"),
        options);
  }
  task.columns = {.inputs = features, .targets = 1};
  if (config.recipe->learns_from() == LearnsFrom::kEnvironment) {
    task.spec = MarketEnv::spec_for(observed, options.env);
    task.memory = MarketEnv::budget_after(std::move(task.memory), task.bars, observed,
                                          data.instruments.size() > 1);
    task.memory =
        budget_after_curiosity(std::move(task.memory), options.curiosity, task.spec, device);
  }
  return task;
}

Shown shown_to(LearnsFrom learns_from) {
  if (learns_from == LearnsFrom::kMarket) return Shown::kAll;  // it picks its own inputs
  return learns_from == LearnsFrom::kSeries ? Shown::kSignalAndVolatility : Shown::kSignal;
}

}  // namespace

Result<OpenTask> open_bars(RunConfig config, Device device, DataCache& cache) {
  constexpr std::int64_t kShortSpan = 5000;
  RunOptions& options = config.options;
  const LearnsFrom learns_from = config.recipe->learns_from();
  if (learns_from != LearnsFrom::kEnvironment)
    ML_RETURN_IF_ERROR(check_no_agent_keys(options, learns_from));
  ML_ASSIGN_OR_RETURN(MarketData data, cache.bars(options));
  ML_ASSIGN_OR_RETURN(Spans spans, split_with_gap(data.bars(), options, 0));
  settle_by_data(data, spans.train, options);
  std::vector<std::string> warnings = std::move(data.warnings);
  if (const auto idle = changed_keys(options.synthetic, unasked_synthetic(options));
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
  ML_ASSIGN_OR_RETURN(spans, split_with_gap(data.bars(), options, sizing.lookahead_bars));

  ML_ASSIGN_OR_RETURN(Panel panel, cache.fitted_panel(std::move(data), options, spans.train));
  make_data_path_absolute(options);
  ML_RETURN_IF_ERROR(
      with_data_name(check_windows(spans, config.recipe->window(), options.test.enabled), options));
  std::ranges::copy(market_warnings(panel, spans.train), std::back_inserter(warnings));

  const std::shared_ptr<Regressions> regressions = cache.regressions(options.market, spans.train);
  if (options.selects_features) {
    const auto screening = std::make_shared<Screening>(spans.train, regressions->screening.get([&] {
      return screening_regression(panel, spans.train);
    }));
    panel = screen_features(panel.with_screening(screening), spans.train, shown_to(learns_from));
  }
  const std::optional<SignalFit>& signal = panel.fit().signal;
  if (signal && !signal->is_found() && learns_from != LearnsFrom::kMarket) {
    sizing.warnings.emplace_back(
        "a regression finds no signal in the training span, so the model sees every feature, and "
        "is taught to stay flat on all but a strong one; features.select=false lets it trade on "
        "less");
  }

  const SplitPanel bars{std::move(panel), spans};
  const auto own = bars_task(options, *config.recipe, bars, cache.sha256(), regressions,
                             sizing.validates_on_gpu ? device : Device(c10::kCPU));
  return OpenTask{own,
                  ResolvedConfig(std::move(config)),
                  std::move(task),
                  std::move(sizing),
                  std::move(warnings),
                  bars};
}

}  // namespace ml
