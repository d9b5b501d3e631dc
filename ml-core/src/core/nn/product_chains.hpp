#pragma once

#include <vector>

#include <ml/core/nn/detail/fused_network.hpp>

#include "core/nn/network_weights.hpp"
#include "core/nn/products.hpp"

namespace ml {

// What the products of every kernel family work on.
struct ProductOperands {
  Network network;
  FusedNetwork::Shape shape;
  Precision precision;
  Device device;
  NetworkWeights weights;
  at::Tensor input;  // [passes, rows, padded inputs], in the products' precision
};

// A network's passes as lists of products, over a buffer for each stage.
struct ProductChains {
  ProductChain forward;
  ProductChain backward;
  std::vector<Product> weight_gradients;
  at::Tensor output;
  at::Tensor output_gradient;  // undefined where there is no gradient
};

// In how many parts the gradient of each stage's outputs comes: a trunk has one from each path.
std::vector<int> gradient_parts(const Network& network, Kernels kernels);

ProductChains chains_of(const ProductOperands& operands, Kernels kernels);

}  // namespace ml
