#pragma once

#include <cstdint>

#include <ml/core/device/device.hpp>

namespace ml {

// How many environments keep a GPU busy: two warps of them for each multiprocessor, within 15% of
// its free memory, in multiples of 256, and from 128 to 8,192.
int collector_size(const Capabilities& card, std::int64_t bytes_per_environment);

// How many environments to step together in a run of `steps`: as many as the device likes, but few
// enough that each takes at least `min_steps_each`.
int environments_for(Device device, std::int64_t steps, std::int64_t min_steps_each);

}  // namespace ml
