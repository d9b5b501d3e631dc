#pragma once

#include <span>

#include <ml/core/device/device.hpp>
#include <ml/core/nn/network.hpp>

#include "core/nn/products.hpp"

// The fastest way through a network, where it has paths; paths.hpp says what those are.
// Call these only under `if constexpr (kBuiltWithCuda)`.
namespace ml::cuda {

bool has_paths(const Network& network, Precision precision, Device device);

// Reads each pass's fp32 input itself, and writes the first stage's `x` for the kept passes.
void forward_by_paths(const ProductChain& chain, std::span<const at::Tensor> inputs,
                      Precision precision);

void backward_by_paths(const ProductChain& chain, Precision precision);

}  // namespace ml::cuda
