#pragma once

#include <ml/infra/evaluation/summary.hpp>

#include "infra/text/json.hpp"

// A forecaster's share of a run's summary.
namespace ml {

// The model's own figures.
Json json_of(const ForecastScore& score);

// To a summary that has its score already.
void add_forecast(const ForecastScore& score, Json& summary);

}  // namespace ml
