#include <ml/core/device/launch.cuh>

#include "core/training/kernels.hpp"

namespace ml::cuda {

template void launch(void*, int, const Accumulate&);
template void launch(void*, int, const ActOnce&);
template void launch(void*, int, const EstimateAdvantages&);
template void launch(void*, int, const Increment&);
template void launch(void*, int, const Shuffle&);

}  // namespace ml::cuda
