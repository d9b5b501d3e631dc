#pragma once

#include <utility>

#include <ml/infra/export/export.hpp>

#include "infra/evaluation/saved_run.hpp"

namespace ml {

// The run's agent in int8, after that many updates of quantization-aware training on the training
// span. The test span plays no part.
Result<std::pair<Policy, QuantizationEffect>> to_int8(const SavedRun& run, int aware_updates);

}  // namespace ml
