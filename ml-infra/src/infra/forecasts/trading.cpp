#include "infra/forecasts/trading.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/detail/forecast_rule.hpp>

#include "infra/config/keys.hpp"
#include "infra/runs/idle_keys.hpp"

namespace ml {

float* write_forecaster_inputs(const float* observation, int features, float* inputs) {
  return std::copy_n(observation + kMarketFeatures + kBookFeatures, features - kMarketFeatures,
                     std::copy_n(observation, kMarketFeatures, inputs));
}

ScaledSeries series_of(const Market& market, Span span) {
  const int features = static_cast<int>(market.fit().normalizer.mean.size());
  const double deviation = market.fit().return_deviation;
  ScaledSeries data{.series = {at::empty({span.size(), features}), at::empty({span.size(), 1})},
                    .targets = {{.name = "return", .deviation = deviation}}};
  data.times_ns.reserve(span.size());
  auto* input = data.series.inputs.data_ptr<float>();
  auto* target = data.series.targets.data_ptr<float>();
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    input = write_forecaster_inputs(market.observations({bar, bar + 1}).data(), features, input);
    *target++ = static_cast<float>(market.columns()[bar].close / data.targets.front().deviation);
    data.times_ns.push_back(market.columns()[bar].time_ns);
  }
  return data;
}

// No forecast depends on the account, so they are made once, for all the backtests of a verdict.
Result<ModelStrategy> strategy_of(const Model& model, const Market& market, Span span,
                                  const RunOptions& options, Feed feed,
                                  const std::filesystem::path& predictions) {
  const Forecaster* forecaster = as_forecaster(model);
  if (forecaster == nullptr) {
    ML_ASSIGN_OR_RETURN(Policy policy, model.policy());
    return ModelStrategy{policy_strategy(std::move(policy))};
  }

  const std::int64_t history = std::min<std::int64_t>(span.begin, forecaster->shape().lookback - 1);
  const ScaledSeries data = series_of(market, {span.begin - history, span.end});
  const Span origins{history, history + span.size()};
  ML_ASSIGN_OR_RETURN(const Forecasts forecasts,
                      Forecasts::make(*forecaster, data, origins, origins.end, feed));
  const Strategy strategy = [totals = std::make_shared<std::vector<double>>(forecasts.totals()),
                             span, bars = forecaster->shape().horizon,
                             margin = options.forecast.cost_margin](const Situation& situation) {
    const ReturnForecast forecast{totals->at(situation.index - span.begin), bars};
    return situation.route(exposure_for(forecast, margin, situation));
  };
  ModelStrategy trading{copies_of(strategy), forecasts.score()};
  if (!predictions.empty()) ML_RETURN_IF_ERROR(forecasts.write_csv(predictions, trading.warnings));
  return trading;
}

Result<ModelStrategy> final_strategy(const Model& model, const Market& market, const Spans& spans,
                                     const RunOptions& options, const RunFolder& folder) {
  ML_ASSIGN_OR_RETURN(ModelStrategy validated,
                      strategy_of(model, market, spans.validation, options, Feed::kBlocks,
                                  folder.file(run_files::kValidationPredictions)));
  if (!options.test.enabled) return validated;
  ML_ASSIGN_OR_RETURN(ModelStrategy tested,
                      strategy_of(model, market, spans.test, options, Feed::kRowByRow,
                                  folder.file(run_files::kPredictions)));
  std::ranges::copy(validated.warnings, std::back_inserter(tested.warnings));
  return tested;
}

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

Status check_windows(const Spans& spans, const ForecastShape& shape, bool tests) {
  const std::int64_t shorter =
      std::min(spans.validation.size(), (tests ? spans.test : spans.validation).size());
  if (shorter <= shape.horizon) {
    return error(ErrorKind::kData, "a span of ", shorter, " bars holds no forecast of ",
                 shape.horizon, "; lower forecast.horizon, or use a longer file");
  }
  const std::int64_t between = spans.test.begin - spans.train.end;
  if (!tests || between >= shape.lookback - 1) return ok();
  return error(ErrorKind::kData, "only ", between, " bars lie between training and test, so a test",
               " window would hold training labels; lower forecast.lookback, or use a longer file");
}

}  // namespace ml
