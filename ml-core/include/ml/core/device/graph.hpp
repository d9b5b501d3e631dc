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

// Runs `side` after what is queued so far. On CUDA it goes beside what is queued next, in a graph
// as a branch, until the function that is returned is called: what is queued then waits for it.
// That must happen before a captured step ends. Sides run in their order, and must not allocate.
[[nodiscard]] Step aside(Device device, const Step& side);

}  // namespace ml
