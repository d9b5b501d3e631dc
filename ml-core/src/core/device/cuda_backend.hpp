#pragma once

#include <ml/core/device/device.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/device/memory.hpp>

// Defined in cuda/, so call these only under `if constexpr (kBuiltWithCuda)`.
namespace ml::cuda {

int device_count();

// A device error if the LibTorch that is loaded was built for another major version of CUDA.
Status check_libtorch();

Capabilities capabilities_of(Device device);
std::int64_t free_bytes(Device device);
MemoryUse memory_use(Device device);
void synchronize(Device device);
Step captured(Device device, Step step);
std::function<void(std::int64_t, const Step&)> repeated(Device device,
                                                        const std::vector<Step>& parts);
std::int64_t shared_iterations();
Step on_side_stream(Device device, Step side);
Step deferred(Device device, Step work);
void run_apart(Device device, const Step& work);

// From now on this thread queues its work for `device` on a stream that no other thread has.
// It is one of so many `runs` that share the card, and 1 on any other thread.
void use_own_stream(Device device, int runs);
int runs_on_card();

// Gives back what LibTorch keeps for reuse, on every GPU. No thread may be capturing.
void release_cached_memory();

}  // namespace ml::cuda
