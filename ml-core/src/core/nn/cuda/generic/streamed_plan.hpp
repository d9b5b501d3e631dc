#pragma once

#include <span>

#include <ml/core/device/device.hpp>
#include <ml/core/nn/network.hpp>

#include "core/nn/products.hpp"

// The generic family's kernels for three plain layers in 16 bits: see streamed.hpp. Call these only
// under `if constexpr (kBuiltWithCuda)`.
namespace ml::cuda {

bool fits_streamed(const Network& network);

// What the forward pass leaves for the backward one.
at::Tensor make_gates(int rows, Device device);

// Reads each pass's fp32 input itself. `gates` are undefined where there is no gradient.
void forward_streamed(const ProductChain& chain, std::span<const at::Tensor> inputs,
                      const at::Tensor& gates, Precision precision);
void backward_streamed(const ProductChain& chain, const at::Tensor& gates, Precision precision);

}  // namespace ml::cuda
