#pragma once

#include <cstdint>
#include <filesystem>

#include <ml/infra/evaluation/summary.hpp>

#include "infra/text/json.hpp"

namespace ml {

inline constexpr int kSummaryVersion = 1;  // of the summary, and of the CSV files beside it

// A summary of 0.1.0 lacks this key.
inline constexpr const char* kBasisKey = "verdict_basis";

// The summary.json of a run or of a study, and the error for one that lacks a key.
Result<Json> read_summary(const std::filesystem::path& file);
Status damaged_summary(const std::filesystem::path& file, const Json::exception& failure);

// Throws a Json::exception where a key is missing.
VerdictBasis verdict_basis_from(const Json& summary);

// Without those that the user stated, which are `prior_trials` where the summary does not say.
std::int64_t looks_counted_in(const Json& summary, std::int64_t prior_trials);

}  // namespace ml
