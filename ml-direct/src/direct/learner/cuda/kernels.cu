#include <ml/core/device/launch.cuh>

#include "direct/learner/kernels.hpp"

namespace ml::cuda {

template void launch(void*, int, const direct::DrawWindows&);
template void launch(void*, int, const direct::TradeWindows&);
template void launch(void*, int, const direct::SumWindows&);
template void launch(void*, int, const direct::DifferentiateWindows&);

}  // namespace ml::cuda
