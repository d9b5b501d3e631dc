#pragma once

#include <ml/infra/evaluation/summary.hpp>

#include "infra/text/json.hpp"

namespace ml {

Json json_of(const Performance& performance);
Json json_of(const TrainingRecord& record);
Json json_of(const ForecastScore& score);  // the model's own figures

// nlohmann's library finds these two by their names.
void to_json(Json& json, const TargetScale& scale);
void from_json(const Json& json, TargetScale& scale);

// Throws a Json::exception where a key is missing.
TrainingRecord training_record_from(const Json& json);

// Adds the keys from `env` and `data` to the verdict and its figures.
void add_score(const Scorecard& score, Json& json);

}  // namespace ml
