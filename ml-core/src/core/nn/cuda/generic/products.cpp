#include "core/nn/products.hpp"

#include <vector>

#include "core/nn/cuda/generic/gemm.hpp"

namespace ml::cuda {
namespace {

int row_stride(const at::Tensor& tensor) { return static_cast<int>(tensor.stride(1)); }

Gemm to_gemm(const Product& product, int pass) {
  const auto matrix = [pass](const at::Tensor& tensor) {
    return Matrix{tensor[pass].data_ptr(), row_stride(tensor)};
  };
  Gemm gemm{.kind = product.kind,
            .m = int_size(product.x, 1),
            .n = int_size(product.result, 2),
            .slices = 1,
            .scale = product.scale,
            .c = matrix(product.result)};
  switch (product.kind) {
    case ProductKind::kHidden:
    case ProductKind::kOutput:
      gemm.k = int_size(product.x, 2);
      gemm.a = matrix(product.x);
      gemm.b = matrix(product.weights);
      gemm.extra = {product.weights[pass][gemm.k].data_ptr(), 0};
      break;
    case ProductKind::kInputGradient:
      gemm.k = int_size(product.dy, 2);
      gemm.a = matrix(product.dy);
      gemm.b = matrix(product.weights);
      gemm.extra = matrix(product.x);
      break;
    case ProductKind::kWeightGradient:
      gemm.m = int_size(product.x, 2);
      gemm.k = int_size(product.x, 1);
      gemm.slices = int_size(product.result, 0);
      gemm.slice_stride = static_cast<int>(product.result.stride(0));
      gemm.a = matrix(product.x);
      gemm.b = matrix(product.dy);
  }
  return gemm;
}

}  // namespace

void multiply(std::span<const Product> products, Precision precision) {
  std::vector<Gemm> gemms;
  for (const Product& product : products) {
    for (int pass = 0; pass < int_size(product.x, 0); ++pass)
      gemms.push_back(to_gemm(product, pass));
  }
  launch_gemms(card_of(products.front().x.device(), precision), gemms);
}

}  // namespace ml::cuda
