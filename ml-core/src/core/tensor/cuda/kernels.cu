#include <ml/core/device/launch.cuh>

#include "core/tensor/kernels.hpp"

namespace ml::cuda {

template void launch(void*, int, const Redraw&);
template void launch(void*, int, const Standardize&);

}  // namespace ml::cuda
