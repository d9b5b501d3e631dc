#pragma once

#include <optional>

namespace ml::cuda {

// The runs that can share a launch. Several populations fill a card better than one large one,
// since the kernels of one wait for memory while those of another compute.
inline constexpr int kMaxPopulation = 8;

// The form of a kernel that takes a whole population. Its one parameter is a Runs of launch.cuh:
// a pointer to the mask of the runs that take part, and then each run's arguments.
struct SharedKernel {
  const void* function;
  int capacity;        // in runs
  int first_argument;  // in bytes, like the next
  int argument_bytes;

  bool operator==(const SharedKernel&) const = default;
};

struct KernelCall {
  const void* function;
  int blocks;
  int threads;
  int shared_bytes;
  std::optional<SharedKernel> for_population;
};

// Queues the call on a cudaStream_t. `arguments` point to the kernel's, in their order.
void enqueue_call(void* stream, const KernelCall& call, const void* const* arguments);

}  // namespace ml::cuda
