#pragma once

#include <span>

#include <ml/core/nn/network.hpp>

#include "core/nn/products.hpp"

// The kernels for Hopper, which need 16-bit products. Call these only under
// `if constexpr (kBuiltWithCuda)`.
namespace ml::cuda {

// paths.hpp and detail/perceptron.hpp say what these are.
bool fits_paths(const Network& network);
bool fits_perceptron(const Network& network);

// Reads each pass's fp32 input itself, and writes the first stage's `x` for the kept passes.
void forward_by_paths(const ProductChain& chain, std::span<const at::Tensor> inputs,
                      Precision precision);
void backward_by_paths(const ProductChain& chain, Precision precision);

// Each is one launch. It returns false, and does nothing, where the products are too large for it:
// a chain's stages must fit in shared memory, with each layer's part of a hidden stage starting at
// a multiple of 16.
bool try_chain(const ProductChain& products, Precision precision);
bool try_weight_gradients(std::span<const Product> products, Precision precision);

}  // namespace ml::cuda
