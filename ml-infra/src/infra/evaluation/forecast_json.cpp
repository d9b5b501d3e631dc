#include "infra/evaluation/forecast_json.hpp"

#include <cmath>

namespace ml {
namespace {

Json json_of(const ForecastErrors& errors) { return {{"mse", errors.mse}, {"mae", errors.mae}}; }

}  // namespace

Json json_of(const ForecastScore& score) {
  Json json = {{"forecasts", score.forecasts}, {"loss", score.loss}};
  json.update(json_of(score.errors));
  json["information_coefficient"] = score.information_coefficient.value_or(NAN);
  json["hit_rate"] = score.hit_rate.value_or(NAN);
  json["coverage"] = Json::object();
  for (const auto& [percentile, share] : score.coverage)
    json["coverage"][concat(percentile)] = share;
  return json;
}

void add_forecast(const ForecastScore& score, Json& summary) {
  summary[summary["test"].is_null() ? "validation" : "test"].update(json_of(score));
  Json naive;
  for (const ForecastErrors& errors : score.baselines) naive[errors.name] = json_of(errors);
  if (summary["baselines"].is_null()) {
    summary["baselines"] = naive;
  } else {
    for (Json& rule : summary["baselines"]) rule.update({{"mse", nullptr}, {"mae", nullptr}});
    summary["baselines"]["flat"].update(naive["zero"]);
  }
  Json targets = Json::array();
  for (const auto& [name, mean, deviation] : score.targets) {
    targets.push_back({{"name", name}, {"mean", mean}, {"deviation", deviation}});
  }
  summary["forecast"] = {{"parameters", score.parameters},
                         {"lookback", score.lookback},
                         {"horizon", score.horizon},
                         {"targets", targets},
                         {"baselines", naive}};
}

}  // namespace ml
