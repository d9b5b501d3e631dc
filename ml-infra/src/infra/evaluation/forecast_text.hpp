#pragma once

#include <vector>

#include <ml/core/models/forecast_score.hpp>
#include <ml/infra/evaluation/summary.hpp>

namespace ml {

// For the terminal and for the report.
std::vector<Fact> forecast_facts(const ForecastScore& score);

}  // namespace ml
