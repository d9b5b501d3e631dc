#pragma once

#include <string>

#include "infra/monitoring/metrics_registry.hpp"

namespace ml::monitoring {

// In Prometheus's text format 0.0.4, with this process's resident memory.
std::string exposition(const Snapshot& snapshot);

}  // namespace ml::monitoring
