#include <ml/core/device/launch.cuh>

#include "core/optim/kernels.hpp"

namespace ml::cuda {

template void launch(void*, int, const SumSquares&);
template void launch(void*, int, const DecideStep&);
template void launch(void*, int, const TakeStep&);

}  // namespace ml::cuda
