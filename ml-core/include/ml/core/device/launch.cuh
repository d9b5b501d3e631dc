#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>

#include <ml/core/device/detail/block_limits.hpp>
#include <ml/core/device/detail/kernel_call.hpp>
#include <ml/core/device/workgroup.hpp>

// The CUDA side of launch.hpp. Only .cu files include this.
namespace ml::cuda {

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

template <class... Parameters>
void enqueue(void (*kernel)(Parameters...), void* stream, int blocks, int threads, int shared_bytes,
             const std::type_identity_t<Parameters>&... arguments) {
  const void* const pointers[] = {&arguments...};
  enqueue_call(stream, {reinterpret_cast<const void*>(kernel), blocks, threads, shared_bytes, {}},
               pointers);
}

// The one parameter of a kernel that a population can share: see Iteration, in graph.hpp. Such a
// kernel has two forms, with one body that reads only blockIdx.x and gridDim.x:
//
//   template <bool kShared>
//   __global__ void mine(const __grid_constant__ Runs<kShared, Mine> runs) {
//     if (runs.takes_part()) body(runs.own());
//   }
//   enqueue(Forms{mine<false>, mine<true>}, stream, blocks, threads, 0, Mine{...});
//
// The two round alike only if they are compiled with -fmad=false. So launch() makes the second only
// in a file that also defines ML_POPULATIONS.
template <bool kShared, class Arguments>
struct Runs {
  Arguments only;

  __device__ static bool takes_part() { return true; }
  __device__ const Arguments& own() const { return only; }
};

// The arguments stay a kernel's parameters, so they cost no registers, and may hold tensor maps.
template <class Arguments>
struct Runs<true, Arguments> {
  static constexpr int kMaxBytes = 32'764;  // of a kernel's parameters, from Volta on
  static constexpr int kFirst = std::max(sizeof(void*), alignof(Arguments));
  static constexpr int kCapacity =
      std::min<int>(kMaxPopulation, (kMaxBytes - kFirst) / sizeof(Arguments));

  const unsigned* mask;
  Arguments each[kCapacity];

  __device__ bool takes_part() const { return (__ldg(mask) >> blockIdx.y) % 2 != 0; }
  __device__ const Arguments& own() const { return each[blockIdx.y]; }
};

template <class Arguments>
struct Forms {
  void (*alone)(Runs<false, Arguments>);
  void (*shared)(Runs<true, Arguments>);  // may be null
};
template <class Arguments>
Forms(void (*)(Runs<false, Arguments>), void (*)(Runs<true, Arguments>)) -> Forms<Arguments>;

template <class Arguments>
void enqueue(Forms<Arguments> forms, void* stream, int blocks, int threads, int shared_bytes,
             const Arguments& arguments) {
  using Shared = Runs<true, Arguments>;
  KernelCall call{reinterpret_cast<const void*>(forms.alone), blocks, threads, shared_bytes, {}};
  if (forms.shared != nullptr) {
    call.for_population = {reinterpret_cast<const void*>(forms.shared), Shared::kCapacity,
                           Shared::kFirst, sizeof(Arguments)};
  }
  const void* const pointer = &arguments;
  enqueue_call(stream, call, &pointer);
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
struct Items {
  Kernel kernel;
  int count;
  int scratch_floats;  // of each workgroup
};

template <bool kShared, class Kernel>
__global__ void each_element(const __grid_constant__ Runs<kShared, Items<Kernel>> runs) {
  if (!runs.takes_part()) return;
  const Items<Kernel>& items = runs.own();
  await_earlier_kernels();
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index < items.count) items.kernel(index);
}

template <bool kShared, class Kernel>
__global__ void each_workgroup(const __grid_constant__ Runs<kShared, Items<Kernel>> runs) {
  extern __shared__ __align__(16) float workgroup_scratch[];
  if (!runs.takes_part()) return;
  const Items<Kernel>& items = runs.own();
  await_earlier_kernels();
  const int workgroup = static_cast<int>(threadIdx.x / Kernel::kThreads);
  const int item = static_cast<int>(blockIdx.x * (blockDim.x / Kernel::kThreads)) + workgroup;
  if (item < items.count) {
    items.kernel(Workgroup<Kernel::kThreads, Kernel::kLanes>{}, item,
                 workgroup_scratch + workgroup * items.scratch_floats);
  }
}

template <bool kShared, class Kernel>
auto each_item() {
  if constexpr (WorkgroupKernel<Kernel>) {
    return each_workgroup<kShared, Kernel>;
  } else {
    return each_element<kShared, Kernel>;
  }
}

template <class Kernel>
void launch(void* stream, int count, const Kernel& kernel) {
  Forms<Items<Kernel>> forms{each_item<false, Kernel>(), nullptr};
#ifdef ML_POPULATIONS
  forms.shared = each_item<true, Kernel>();
#endif
  if constexpr (WorkgroupKernel<Kernel>) {
    const int floats = round_up(kernel.scratch_floats(), 4);
    const int workgroups = workgroups_in_block(Kernel::kThreads, floats);
    enqueue(forms, stream, ceil_div(count, workgroups), workgroups * Kernel::kThreads,
            workgroups * floats * static_cast<int>(sizeof(float)),
            Items<Kernel>{kernel, count, floats});
  } else {
    enqueue(forms, stream, ceil_div(count, kBlockThreads), kBlockThreads, 0,
            Items<Kernel>{kernel, count, 0});
  }
}

}  // namespace ml::cuda
