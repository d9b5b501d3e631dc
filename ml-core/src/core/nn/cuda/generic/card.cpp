#include <ml/core/nn/detail/card.hpp>

#include <algorithm>

#include <ATen/cuda/CUDAContextLight.h>

#include <ml/core/device/launch.hpp>

#include "core/device/cuda_backend.hpp"

namespace ml::cuda {

Card card_of(c10::Device device, Precision precision) {
  void* const stream = current_stream(device);
  const cudaDeviceProp& properties = *at::cuda::getCurrentDeviceProperties();
  return {.stream = stream,
          .precision = precision,
          .multiprocessors = properties.multiProcessorCount,
          .share = std::max(properties.multiProcessorCount / runs_on_card(), 1),
          .shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
          .uses_wgmma = kBuiltForHopper && properties.major == 9 && properties.minor == 0 &&
                        precision != Precision::kFp32};
}

}  // namespace ml::cuda
