#include "infra/evaluation/forecast_text.hpp"

#include <ml/base/detail/figures.hpp>

namespace ml {
namespace {

std::string words(const ForecastErrors& errors) {
  return concat("MSE ", figure(errors.mse, 5), ", MAE ", figure(errors.mae), ": ", errors.name);
}

}  // namespace

std::vector<Fact> forecast_facts(const ForecastScore& score) {
  std::vector<Fact> facts = {
      {"Forecast", concat(score.forecasts, " times, ", score.horizon, " steps ahead, with ",
                          score.parameters, " parameters and a look-back of ", score.lookback)},
      {"Errors", words(score.errors)}};
  facts.reserve(score.baselines.size() + 4);
  for (const ForecastErrors& errors : score.baselines) facts.push_back({"Naive", words(errors)});
  if (score.information_coefficient && score.hit_rate) {
    facts.push_back(
        {"Skill", concat("information coefficient ", figure(*score.information_coefficient, 3),
                         ", hit rate ", percent(*score.hit_rate, 3))});
  }
  std::string coverage;
  for (const auto& [percentile, share] : score.coverage) {
    coverage +=
        concat(coverage.empty() ? "" : ", ", percent(share, 3), " at or below p", percentile);
  }
  if (!coverage.empty()) facts.push_back({"Coverage", coverage});
  return facts;
}

}  // namespace ml
