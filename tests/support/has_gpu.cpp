#include <ml/core/device/device.hpp>

#include "support/gpu.hpp"

bool ml::test::has_gpu() { return ml::cuda_device_count() > 0; }
