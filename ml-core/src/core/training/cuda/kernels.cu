#include <ml/core/device/launch.cuh>

#include "core/training/kernels.hpp"

template void ml::cuda::launch(void*, int, const AddToTally&);
