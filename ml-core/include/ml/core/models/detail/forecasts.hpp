#pragma once

#include <cstdint>
#include <vector>

#include <ml/core/models/forecast_score.hpp>
#include <ml/core/models/forecaster.hpp>

namespace ml {

// A series, and how to say its targets in the user's terms.
struct ScaledSeries {
  Series series;
  std::vector<TargetScale> targets;
  std::vector<std::int64_t> times_ns;
};

// What a forecaster reads of some bars: the features, but for the account's, and as its target each
// bar's return. Both have the scale of the training span.
ScaledSeries series_of(const Market& market, Span span);

// The same for each instrument at these times, one after another.
Series pooled_series(const Panel& panel, Span times);

// A model's forecasts at some rows of a series. The first of them are scored.
struct Forecasts {
  ForecastShape shape;
  at::Tensor values;                   // [origins, horizon, targets, outputs]
  at::Tensor labels;                   // [scored, horizon, targets]
  std::vector<std::int64_t> times_ns;  // [scored]
  ForecastScore score;
  std::vector<std::string> symbols;  // [scored], of a portfolio
};

// As forecast_rows(), of a model on any device. The inputs and the forecasts are on the CPU.
Result<at::Tensor> forecast_span(const Forecaster& model, const at::Tensor& inputs, Span origins);

// The error for a span that holds no forecast with all its labels.
Status too_short_for(const ForecastShape& shape);

// At each of `origins`. Those are scored whose labels lie before the row `end`.
Result<Forecasts> make_forecasts(const Forecaster& model, const ScaledSeries& data, Span origins,
                                 std::int64_t end);

// The scored forecasts of several instruments' bars as one, of which there is at least one.
Forecasts join_forecasts(const std::vector<Forecasts>& parts);

}  // namespace ml
