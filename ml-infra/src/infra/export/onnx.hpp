#pragma once

#include <string>

#include <ml/base/market/features/normalizer.hpp>
#include <ml/base/policy.hpp>

namespace ml {

// The bytes of a model from "observation", before it is normalised, to PolicyRunner's "scores".
std::string onnx_model(const Policy& policy, const Normalizer& normalizer);

}  // namespace ml
