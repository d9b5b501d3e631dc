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

// Runs `side` after what is queued so far, and returns a function that makes what is queued after
// its call wait for that. In between, on CUDA, the side runs beside the rest: in a graph as a
// branch.
//
// Sides run in their order. Each is called by the time that it, or a later one, is waited for: keep
// the function until then, which must be before a captured step ends. A side that allocates must
// not be captured, and must wait for the device before it ends.
[[nodiscard]] Step aside(Device device, const Step& side);

}  // namespace ml
