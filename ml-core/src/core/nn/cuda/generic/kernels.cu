#include <ml/core/device/launch.cuh>

#include "core/nn/kernels.hpp"

namespace ml::cuda {

template void launch(void*, int, const PrepareOperands&);

}  // namespace ml::cuda
