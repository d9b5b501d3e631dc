#pragma once

#include <ml/core/device/device.hpp>

// Defined in cuda/, so call these only under `if constexpr (kBuiltWithCuda)`.
namespace ml::cuda {

int device_count();
Capabilities capabilities_of(Device device);
void synchronize(Device device);

}  // namespace ml::cuda
