#pragma once

#include <filesystem>

#include <ml/infra/evaluation/summary.hpp>

#include "infra/text/json.hpp"

namespace ml {

Json json_of(const Performance& performance);
Json json_of(const TrainingRecord& record);
Json json_of(const ForecastScore& score);  // the model's own figures

// nlohmann's library finds these two by their names.
void to_json(Json& json, const TargetScale& scale);
void from_json(const Json& json, TargetScale& scale);

// A summary of 0.1.0 lacks this key.
inline constexpr const char* kBasisKey = "verdict_basis";

// Both throw a Json::exception where a key is missing.
TrainingRecord training_record_from(const Json& json);
VerdictBasis verdict_basis_from(const Json& summary);

// Adds the keys from `env` and `data` to the verdict and its figures.
void add_score(const Scorecard& score, Json& json);

// The summary.json of a run or of a study, and the error for one that lacks a key.
Result<Json> read_summary(const std::filesystem::path& file);
Status damaged_summary(const std::filesystem::path& file, const Json::exception& failure);

}  // namespace ml
