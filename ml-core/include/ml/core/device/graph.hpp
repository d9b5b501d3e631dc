#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <ml/core/device/device.hpp>

namespace ml {

using Step = std::function<void()>;

// A function that does what `step` does, by replaying it as one CUDA graph. Its first call runs
// `step` itself, which also warms it up, and its second captures it. On the CPU it is `step`.
//
// `step` must not read from the device or wait for it, must keep whatever changes between calls in
// device memory, and must take its random numbers from ml::Random rather than from ATen.
Step captured(Device device, Step step);

// What a trainer repeats: steps that run in order, each as captured() runs it.
//
// Trainers on one GPU whose iterations have the same launches, with any arguments, form a
// population: one launch then serves several of them, and each gets exactly what it would alone.
// That happens by itself on an Executor's workers and in an ensemble, for iterations that hold only
// this library's kernels. A run takes part while it is in repeat(), and holds up no other.
class Iteration {
 public:
  struct Part {
    Step step;
    bool is_captured = true;
  };

  Iteration(Device device, std::vector<Part> parts);

  void operator()() const { repeat(1); }

  // `near_end` is called once, where the count is not 0. It is called when all is queued but the
  // last part of the last iteration, or in a population after that.
  void repeat(std::int64_t count, const Step& near_end = nullptr) const {
    repeat_(count, near_end);
  }

 private:
  std::function<void(std::int64_t, const Step&)> repeat_;
};

// The iterations that this process has run in shared launches, summed over the runs.
std::int64_t shared_iterations();

// Runs `side` after what is queued so far, and returns a function that makes what is queued after
// its call wait for that. In between, on CUDA, it runs on a second stream: in a graph as a branch.
//
// Sides run in their order. Each is called by the time that it, or a later one, is waited for: keep
// the function until then, which must be before a captured step ends. A side's tensors end with it.
[[nodiscard]] Step on_side_stream(Device device, const Step& side);

// Returns a function that does `work` to its end. On CUDA that waits only for what is queued by
// now, on a stream that no graph shares, so it runs beside what is queued in between.
[[nodiscard]] Step deferred(Device device, Step work);

// Does `work` to its end now. On CUDA it waits for nothing that is queued, and so may use none of
// it.
void run_apart(Device device, const Step& work);

}  // namespace ml
