#include "core/nn/products.hpp"

#include <ATen/ATen.h>

namespace ml::cpu {
namespace {

// Of one pass, whose tensors are matrices.
void multiply_fp32(const Product& product) {
  const at::Tensor& x = product.x;
  const std::int64_t inputs = x.size(1);
  at::Tensor result = product.result;
  switch (product.kind) {
    case ProductKind::kHidden:
    case ProductKind::kOutput:
      at::addmm_out(result, product.weights[inputs], x, product.weights.narrow(0, 0, inputs));
      if (product.kind == ProductKind::kHidden) result.relu_();
      break;
    case ProductKind::kInputGradient:
      result.addmm_(product.dy, product.weights.narrow(0, 0, inputs).t(), /*beta=*/0,
                    product.scale);
      at::threshold_backward_out(result, result, x, 0);
      break;
    case ProductKind::kWeightGradient: {
      at::Tensor weights = result.narrow(0, 0, inputs);
      at::Tensor bias = result[inputs];
      at::mm_out(weights, x.t(), product.dy);
      at::sum_out(bias, product.dy, 0);
    }
  }
}

}  // namespace

// As tensor cores do, it takes 16-bit inputs, sums in fp32, and rounds once at the end.
void multiply(std::span<const Product> products) {
  for (const Product& product : products) {
    TORCH_INTERNAL_ASSERT(product.result.size(0) == product.x.size(0), "the CPU takes one slice");
    for (std::int64_t pass = 0; pass < product.x.size(0); ++pass) {
      const auto wide = [pass](const at::Tensor& tensor) {
        return tensor.defined() ? tensor[pass].to(at::kFloat) : tensor;
      };
      const at::Tensor result = wide(product.result);
      multiply_fp32({product.kind, wide(product.x), wide(product.weights), wide(product.dy), result,
                     product.scale});
      if (product.result.scalar_type() != at::kFloat) product.result[pass].copy_(result);
    }
  }
}

}  // namespace ml::cpu
