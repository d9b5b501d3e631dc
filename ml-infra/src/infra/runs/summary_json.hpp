#pragma once

#include <filesystem>

#include <ml/infra/runs/summary.hpp>

#include "infra/text/json.hpp"

namespace ml {

Json json_of(const Performance& performance);
Json json_of(const TrainingRecord& record);

// Throws a Json::exception where a key is missing.
TrainingRecord training_record_from(const Json& json);

// Adds the keys from `env` and `data` to the verdict and its figures.
void add_score(const Scorecard& score, Json& json);

// From a summary.json.
Result<TrainingRecord> read_training_record(const std::filesystem::path& file);

}  // namespace ml
