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
// its call wait for that. In between, on CUDA, it runs on a second stream: in a graph as a branch.
//
// Sides run in their order. Each is called by the time that it, or a later one, is waited for: keep
// the function until then, which must be before a captured step ends. A side's tensors end with it.
[[nodiscard]] Step on_side_stream(Device device, const Step& side);

// Returns a function that does `work` to its end. On CUDA that waits only for what is queued by
// now, on a stream that no graph shares, so it runs beside what is queued in between.
[[nodiscard]] Step deferred(Device device, Step work);

}  // namespace ml
