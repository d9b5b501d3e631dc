#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>

#include <ml/core/device/detail/block_limits.hpp>
#include <ml/core/device/workgroup.hpp>

// The CUDA side of launch.hpp. Only .cu files include this.
namespace ml::cuda {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
  }
}

// Every kernel passed to enqueue() calls this before it touches global memory. From Hopper on, a
// kernel is launched while the one before still runs (programmatic dependent launch), and this is
// where it waits for that one's results and lets the next one be launched.
//
// A kernel that fills most multiprocessors does not let it, if the next has few blocks: they would
// crowd onto the few others.
__device__ inline void await_earlier_kernels([[maybe_unused]] bool launches_next = true) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  if (launches_next) cudaTriggerProgrammaticLaunchCompletion();
#endif
}

template <class... Parameters, class... Arguments>
void enqueue(void (*kernel)(Parameters...), void* stream, int blocks, int threads, int shared_bytes,
             const Arguments&... arguments) {
  if (blocks == 0) return;
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, kernel));
  if (shared_bytes > compiled.maxDynamicSharedSizeBytes) {
    // All threads share this limit, so it goes to the card's own: none may lower it for another.
    int device = 0;
    int most = 0;
    check(cudaGetDevice(&device));
    check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    if (shared_bytes > most - static_cast<int>(compiled.sharedSizeBytes)) {
      throw std::runtime_error("a kernel needs " + std::to_string(shared_bytes) +
                               " bytes of shared memory, and this card has " +
                               std::to_string(most) + "; use fewer atoms or actions, or the CPU");
    }
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               most - static_cast<int>(compiled.sharedSizeBytes)));
  }
  // Only code that was compiled for Hopper or later waits, so only that may be launched early.
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;

  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = static_cast<cudaStream_t>(stream);
  config.attrs = &overlap;
  config.numAttrs = compiled.ptxVersion >= 90 ? 1 : 0;
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// A warp or a whole block, as a workgroup. SingleThread, in workgroup.hpp, documents the
// operations.
template <int kThreads, int kLanes>
struct Workgroup {
  static constexpr int kRadix = SingleThread::kRadix;

  __device__ static Indices<kThreads> each(int count) { return {thread(), count}; }
  __device__ static Indices<kThreads / kLanes, true> each_subgroup(int count) {
    return {thread() / kLanes, count};
  }
  __device__ static Indices<kLanes, true> each_lane(int count) { return {lane(), count}; }
  __device__ static bool leads() { return thread() == 0; }
  __device__ static bool leads_subgroup() { return lane() == 0; }

  __device__ static float sum(float value) {
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      value += __shfl_xor_sync(subgroup(), value, distance);
    }
    return value;
  }

  __device__ static float max(float value) {
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      value = fmaxf(value, __shfl_xor_sync(subgroup(), value, distance));
    }
    return value;
  }

  __device__ static float sum_all(float value, float* scratch) {
    return sum(exchange(sum(value), 0.0F, scratch));
  }

  __device__ static float max_all(float value, float* scratch) {
    return max(exchange(max(value), -INFINITY, scratch));
  }

  __device__ static void fetch(float* scratch, const float* source, int count) {
    for (const int piece : Indices<kThreads, true>{thread(), count / 4}) {
      __pipeline_memcpy_async(scratch + 4 * piece, source + 4 * piece, 16);
    }
    __pipeline_commit();
  }

  __device__ static void sync() {
    __pipeline_wait_prior(0);
    if constexpr (kThreads == 32) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  __device__ static int locate(const std::uint64_t* weights, std::uint64_t& position) {
    const std::uint64_t own = weights[lane()];
    const std::uint64_t end = running_sum(own);
    const int index = min(__popc(__ballot_sync(subgroup(), end <= position)), kRadix - 1);
    position -= __shfl_sync(subgroup(), end - own, index);
    return index;
  }

  __device__ static std::uint64_t total(const std::uint64_t* weights) {
    return __shfl_sync(subgroup(), running_sum(weights[lane()]), kRadix - 1);
  }

 private:
  __device__ static int thread() { return static_cast<int>(threadIdx.x % kThreads); }
  __device__ static int lane() { return static_cast<int>(threadIdx.x % kLanes); }
  __device__ static unsigned subgroup() {
    return (0xFFFFFFFFU >> (32 - kLanes)) << (threadIdx.x % 32 / kLanes * kLanes);
  }

  // Gives lane i of every subgroup the value of subgroup i.
  __device__ static float exchange(float value, float neutral, float* scratch) {
    constexpr int kSubgroups = kThreads / kLanes;
    static_assert(kSubgroups <= kLanes);
    if (leads_subgroup()) scratch[thread() / kLanes] = value;
    sync();
    const float received = lane() < kSubgroups ? scratch[lane()] : neutral;
    sync();
    return received;
  }

  __device__ static std::uint64_t running_sum(std::uint64_t value) {
    static_assert(kLanes == kRadix);
    for (int distance = 1; distance < kLanes; distance *= 2) {
      const std::uint64_t before = __shfl_up_sync(subgroup(), value, distance);
      if (lane() >= distance) value += before;
    }
    return value;
  }
};

template <class Kernel>
__global__ void each_element(int count, const __grid_constant__ Kernel kernel) {
  await_earlier_kernels();
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index < count) kernel(index);
}

template <class Kernel>
__global__ void each_workgroup(int count, int scratch_floats,
                               const __grid_constant__ Kernel kernel) {
  extern __shared__ __align__(16) float workgroup_scratch[];
  await_earlier_kernels();
  const int workgroup = static_cast<int>(threadIdx.x / Kernel::kThreads);
  const int item = static_cast<int>(blockIdx.x * (blockDim.x / Kernel::kThreads)) + workgroup;
  if (item < count) {
    kernel(Workgroup<Kernel::kThreads, Kernel::kLanes>{}, item,
           workgroup_scratch + workgroup * scratch_floats);
  }
}

template <class Kernel>
void launch(void* stream, int count, const Kernel& kernel) {
  if constexpr (WorkgroupKernel<Kernel>) {
    const int floats = round_up(kernel.scratch_floats(), 4);
    const int workgroups = workgroups_in_block(Kernel::kThreads, floats);
    enqueue(each_workgroup<Kernel>, stream, ceil_div(count, workgroups),
            workgroups * Kernel::kThreads, workgroups * floats * static_cast<int>(sizeof(float)),
            count, floats, kernel);
  } else {
    enqueue(each_element<Kernel>, stream, ceil_div(count, kBlockThreads), kBlockThreads, 0, count,
            kernel);
  }
}

}  // namespace ml::cuda
