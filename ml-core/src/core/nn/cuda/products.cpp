#include "core/nn/products.hpp"

#include <vector>

#include <ATen/cuda/CUDAContextLight.h>

#include <ml/core/device/launch.hpp>

#include "core/nn/cuda/gemm.hpp"

namespace ml::cuda {
namespace {

int size(const at::Tensor& tensor, int dimension) {
  return static_cast<int>(tensor.size(dimension));
}

Matrix matrix(const at::Tensor& tensor) {
  return {tensor.data_ptr(), static_cast<int>(tensor.stride(-2))};
}

Gemm to_gemm(const Product& product) {
  Gemm gemm{.kind = product.kind,
            .m = size(product.result, -2),
            .n = size(product.result, -1),
            .slices = 1,
            .scale = product.scale,
            .c = matrix(product.result)};
  switch (product.kind) {
    case ProductKind::kHidden:
    case ProductKind::kOutput:
      gemm.k = size(product.x, 1);
      gemm.a = matrix(product.x);
      gemm.b = matrix(product.weights);
      gemm.extra = {product.weights[gemm.k].data_ptr(), 0};
      break;
    case ProductKind::kInputGradient:
      gemm.k = size(product.dy, 1);
      gemm.a = matrix(product.dy);
      gemm.b = matrix(product.weights);
      gemm.extra = matrix(product.x);
      break;
    case ProductKind::kWeightGradient:
      gemm.k = size(product.x, 0);
      gemm.slices = size(product.result, 0);
      gemm.slice_stride = static_cast<int>(product.result.stride(0));
      gemm.a = matrix(product.x);
      gemm.b = matrix(product.dy);
  }
  return gemm;
}

Precision precision_of(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kBFloat16) return Precision::kBf16;
  return tensor.scalar_type() == at::kHalf ? Precision::kFp16 : Precision::kFp32;
}

}  // namespace

void multiply(std::span<const Product> products) {
  std::vector<Gemm> gemms;
  for (const Product& product : products) gemms.push_back(to_gemm(product));
  const at::Tensor& x = products.front().x;
  launch_gemms(current_stream(x.device()), precision_of(x),
               at::cuda::getDeviceProperties(x.get_device())->multiProcessorCount, gemms);
}

}  // namespace ml::cuda
