#include <ml/core/device/launch.cuh>

#include "infra/prediction/engine_kernels.hpp"

namespace ml::cuda {

template void launch(void*, int, const engine::CopyIn&);
template void launch(void*, int, const engine::CopyOut&);

}  // namespace ml::cuda
