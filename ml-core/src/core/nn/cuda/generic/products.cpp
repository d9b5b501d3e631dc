#include "core/nn/products.hpp"

#include <utility>

#include "core/nn/cuda/generic/gemm.hpp"

namespace ml::cuda {
namespace {

Gemm to_gemm(const Product& product, int pass) {
  const auto matrix = [pass](const at::Tensor& tensor) {
    return Matrix{tensor[pass].data_ptr(), static_cast<int>(tensor.stride(1))};
  };
  Gemm gemm{.kind = product.kind,
            .m = int_size(product.x, 1),
            .n = int_size(product.result, 2),
            .k = int_size(product.source(), 2),
            .slices = 1,
            .scale = product.scale,
            .a = matrix(product.source()),
            .c = matrix(product.result)};
  if (product.kind == ProductKind::kWeightGradient) {
    std::swap(gemm.m, gemm.k);  // x is transposed
    gemm.slices = int_size(product.result, 0);
    gemm.slice_stride = static_cast<int>(product.result.stride(0));
    gemm.b = matrix(product.dy);
  } else {
    gemm.b = matrix(product.weights);
    gemm.extra = product.kind == ProductKind::kInputGradient
                     ? matrix(product.x)
                     : Matrix{product.weights[pass][gemm.k].data_ptr(), 0};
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
