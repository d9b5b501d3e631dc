#pragma once

#include <cuda_runtime_api.h>

namespace ml::cuda {

// Lets the kernel have so many bytes of dynamic shared memory on the current device, or throws.
cudaFuncAttributes prepare_kernel(const void* function, int shared_bytes);

}  // namespace ml::cuda
