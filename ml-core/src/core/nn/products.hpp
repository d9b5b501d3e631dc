#pragma once

#include <span>

#include <ATen/core/Tensor.h>

#include "core/nn/product_kind.hpp"

namespace ml {

// One of a dense layer's matrix products; ProductKind says what each tensor is. Their rows are
// contiguous, but may be slices of wider ones. Widths, offsets and strides are multiples of 8.
struct Product {
  ProductKind kind;
  at::Tensor x;        // [rows, inputs]
  at::Tensor weights;  // [inputs + 1, outputs], with the bias last
  at::Tensor dy;       // [rows, outputs]
  at::Tensor result;
  float scale = 1;
};

// Run products that do not depend on one another. On CUDA they share a launch.
namespace cpu {
void multiply(std::span<const Product> products);
}
namespace cuda {
void multiply(std::span<const Product> products);
}

}  // namespace ml
