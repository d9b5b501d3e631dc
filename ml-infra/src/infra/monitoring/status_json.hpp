#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ml/base/status.hpp>

#include "infra/monitoring/metrics_registry.hpp"

// The bodies of the callback's posts. `sequence` counts them from 0.
namespace ml::monitoring {

std::string progress_json(const Snapshot& snapshot, std::int64_t sequence);

// A `summary_json` that is empty, or no JSON, becomes null.
std::string final_json(const Snapshot& snapshot, std::int64_t sequence, const Status& outcome,
                       std::string_view summary_json);

}  // namespace ml::monitoring
