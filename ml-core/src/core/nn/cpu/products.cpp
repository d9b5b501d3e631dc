#include "core/nn/products.hpp"

#include <ATen/ATen.h>

namespace ml::cpu {
namespace {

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
      TORCH_INTERNAL_ASSERT(result.size(0) == 1, "the CPU takes a batch in one slice");
      at::Tensor weights = result[0].narrow(0, 0, inputs);
      at::Tensor bias = result[0][inputs];
      at::mm_out(weights, x.t(), product.dy);
      at::sum_out(bias, product.dy, 0);
    }
  }
}

at::Tensor widened(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.to(at::kFloat) : tensor;
}

}  // namespace

void multiply(std::span<const Product> products) {
  for (const Product& product : products) {
    if (product.x.scalar_type() == at::kFloat) {
      multiply_fp32(product);
      continue;
    }
    // As tensor cores do: 16-bit inputs, fp32 sums, and one rounding at the end.
    const Product wide{product.kind,        widened(product.x),      widened(product.weights),
                       widened(product.dy), widened(product.result), product.scale};
    multiply_fp32(wide);
    product.result.copy_(wide.result);
  }
}

}  // namespace ml::cpu
