#pragma once

#include <functional>

#include <ml/core/device/device.hpp>

namespace ml {

using Step = std::function<void()>;

// A function that does what `step` does, by replaying it as one CUDA graph. Its first call runs
// `step` itself, which also warms it up, and its second captures it. On the CPU it is `step`.
//
// `step` must not read from the device or wait for it, must keep whatever changes between calls in
// device memory, and must take its random numbers from ml::Random rather than from ATen.
Step captured(Device device, Step step);

// Runs `main` and `side`, which must not depend on each other: on CUDA side by side, and in a graph
// as two branches. Work that is queued afterwards waits for both. `side` must not allocate.
void concurrently(Device device, const Step& main, const Step& side);

}  // namespace ml
