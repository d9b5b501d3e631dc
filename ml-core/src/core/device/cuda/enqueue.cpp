#include "core/device/cuda/enqueue.hpp"

#include <stdexcept>

#include <c10/cuda/CUDAException.h>

#include <ml/base/status.hpp>

#include "core/device/cuda/kernel_graph.hpp"

namespace ml::cuda {

cudaFuncAttributes prepare_kernel(const void* function, int shared_bytes) {
  cudaFuncAttributes compiled{};
  C10_CUDA_CHECK(cudaFuncGetAttributes(&compiled, function));
  if (shared_bytes <= compiled.maxDynamicSharedSizeBytes) return compiled;

  // All threads share this limit, so it goes to the card's own: none may lower it for another.
  int device = 0;
  int most = 0;
  C10_CUDA_CHECK(cudaGetDevice(&device));
  C10_CUDA_CHECK(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  const int dynamic = most - static_cast<int>(compiled.sharedSizeBytes);
  if (shared_bytes > dynamic) {
    throw std::runtime_error(concat("a kernel needs ", shared_bytes,
                                    " bytes of shared memory, and this card has ", most,
                                    "; use fewer atoms or actions, or the CPU"));
  }
  C10_CUDA_CHECK(
      cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic));
  return compiled;
}

void enqueue_call(void* stream, const KernelCall& call, const void* const* arguments) {
  if (call.blocks == 0) return;
  // Only code that was compiled for Hopper or later waits, so only that may be launched early.
  const bool waits = prepare_kernel(call.function, call.shared_bytes).ptxVersion >= 90;
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;

  const cudaLaunchConfig_t config{.gridDim = dim3(call.blocks),
                                  .blockDim = dim3(call.threads),
                                  .dynamicSmemBytes = static_cast<std::size_t>(call.shared_bytes),
                                  .stream = static_cast<cudaStream_t>(stream),
                                  .attrs = &overlap,
                                  .numAttrs = waits ? 1U : 0U};
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): CUDA only copies them
  C10_CUDA_CHECK(cudaLaunchKernelExC(&config, call.function, const_cast<void**>(arguments)));
  KernelRecorder::note(config.stream, call, arguments[0]);
}

}  // namespace ml::cuda
