#include <ml/core/device/launch.cuh>

#include "core/env/market_kernel.hpp"

template void ml::cuda::launch(void*, int, const ml::MarketKernel&);
