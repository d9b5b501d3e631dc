#pragma once

#include <string>
#include <utility>

#include <ml/base/market/features/normalizer.hpp>
#include <ml/base/policy.hpp>
#include <ml/infra/export/export.hpp>

#include "infra/evaluation/saved_run.hpp"

namespace ml {

// The bytes of a model from "observation", before it is normalised, to PolicyRunner's "scores".
std::string onnx_model(std::span<const Policy> members, const MarketFit& fit);

// The run's agent in int8, after that many updates of quantization-aware training on the training
// span. The test span plays no part.
Result<std::pair<std::vector<Policy>, QuantizationEffect>> to_int8(const SavedRun& run,
                                                                   int aware_updates);

}  // namespace ml
