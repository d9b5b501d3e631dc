#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/market/strategies.hpp>
#include <ml/infra/config/run_config.hpp>

#include "infra/forecasts/forecasts.hpp"
#include "infra/runs/run_folder.hpp"

namespace ml {

// Copies the observation but for the book's features, and returns the end of what it wrote.
float* write_forecaster_inputs(const float* observation, int features, float* inputs);

// What a forecaster reads of some bars: the features, but for those of the book, and as its target
// each bar's return. Both have the scale of the training span.
ScaledSeries series_of(const Market& market, Span span);

// How a model of either kind trades one span.
struct ModelStrategy {
  StrategyFactory make;
  std::optional<ForecastScore> forecast;
  std::vector<std::string> warnings;
};

// A forecaster's predictions go to the file, if one is named.
Result<ModelStrategy> strategy_of(const Model& model, const Market& market, Span span,
                                  const RunOptions& options, Feed feed,
                                  const std::filesystem::path& predictions = {});

// For the span that ends a run: the test span, or without test.enabled the validation span. Writes
// a forecaster's predictions of both.
Result<ModelStrategy> final_strategy(const Model& model, const Market& market, const Spans& spans,
                                     const RunOptions& options, const RunFolder& folder);

// That a forecaster on bars was given no key of an agent's or of a table's.
Status check_forecaster_keys(const RunOptions& options);

// That validation and test each hold a forecast, and no test window a training label.
Status check_windows(const Spans& spans, const ForecastShape& shape, bool tests);

}  // namespace ml
