#include <ml/core/device/launch.cuh>

#include "core/env/control_tasks.hpp"

namespace ml::cuda {

template void launch(void*, int, const ControlKernel<CartPole>&);
template void launch(void*, int, const ControlKernel<Acrobot>&);

}  // namespace ml::cuda
