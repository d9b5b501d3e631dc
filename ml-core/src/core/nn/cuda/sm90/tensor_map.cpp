#include "core/nn/cuda/sm90/tensor_map.hpp"

#include <array>
#include <cstdint>

#include <c10/cuda/CUDAException.h>
#include <cudaTypedefs.h>

namespace ml::cuda {
namespace {

PFN_cuTensorMapEncodeTiled_v12000 find_encoder() {
  void* function = nullptr;
  C10_CUDA_CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                                  cudaEnableDefault));
  TORCH_CHECK(function != nullptr, "CUDA error: the driver has no cuTensorMapEncodeTiled");
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

}  // namespace

CUtensorMap map_of(const at::Tensor& tensor, int box_rows) {
  static const auto encode = find_encoder();
  const auto wide = [](std::int64_t value) { return static_cast<cuuint64_t>(value); };
  const std::int64_t bytes = tensor.element_size();
  const std::array sizes = {wide(tensor.size(2)), wide(tensor.size(1)), wide(tensor.size(0))};
  const std::array strides = {wide(bytes * tensor.stride(1)), wide(bytes * tensor.stride(0))};
  const std::array<cuuint32_t, 3> box = {static_cast<cuuint32_t>(128 / bytes),
                                         static_cast<cuuint32_t>(box_rows), 1};
  const std::array<cuuint32_t, 3> steps = {1, 1, 1};
  CUtensorMap map{};
  const CUresult status =
      encode(&map, bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 3,
             tensor.data_ptr(), sizes.data(), strides.data(), box.data(), steps.data(),
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  TORCH_CHECK(status == CUDA_SUCCESS, "CUDA error ", static_cast<int>(status), " for a map of ",
              tensor.sizes());
  return map;
}

}  // namespace ml::cuda
