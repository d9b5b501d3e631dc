#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/core/device/execution.hpp>
#include <ml/core/nn/network.hpp>

#include "core/nn/product_kind.hpp"

namespace ml {

// One of a dense layer's matrix products, for each pass; ProductKind says what each tensor is. The
// tensors are column slices of their stage's buffers. Widths and offsets are multiples of 8.
// Where a network goes by paths, a trunk's gradients come in parts, which stand where passes would.
struct Product {
  ProductKind kind;
  at::Tensor x;        // [passes, rows, inputs]
  at::Tensor weights;  // [passes, inputs + 1, outputs], with the bias last
  at::Tensor dy;       // [passes, rows, outputs]
  at::Tensor result;
  float scale = 1;

  // The left factor: in a chain, what the stage before wrote.
  const at::Tensor& source() const { return kind == ProductKind::kInputGradient ? dy : x; }
};

inline int int_size(const at::Tensor& tensor, int dimension) {
  return static_cast<int>(tensor.size(dimension));
}

// Products of one direction, stage by stage: each reads only what the stage before it wrote.
struct ProductChain {
  std::vector<std::vector<Product>> stages;
  int kept_passes = 0;  // those whose results are needed from every stage, and not just the last
};

// Whether each stage is one layer that passes its gradient back unscaled, within these sizes.
inline bool is_perceptron_within(const Network& network, int inputs, int width, int outputs) {
  const auto fits = [width](const Network::Stage& stage) {
    return stage.size() == 1 && stage.front().input_gradient_scale == 1 &&
           stage.front().outputs <= width;
  };
  return network.inputs() <= inputs && std::ranges::all_of(network.stages(), fits) &&
         network.stages().back().front().outputs <= outputs;
}

// The generic kernels: they run products of one kind that do not depend on one another. On CUDA
// those share a launch.
namespace cpu {
void multiply(std::span<const Product> products);
}
namespace cuda {
void multiply(std::span<const Product> products, Precision precision);
}

}  // namespace ml
