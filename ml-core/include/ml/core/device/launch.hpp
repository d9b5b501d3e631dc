#pragma once

#include <functional>

#include <c10/core/Device.h>

#include <ml/base/build.hpp>
#include <ml/core/device/workgroup.hpp>

// Runs one piece of code on either device. A kernel is a plain struct of pointers and numbers
// whose operator() is ML_HOST_DEVICE. For CUDA, one .cu file in a cuda/ folder instantiates it:
//
//   #include <ml/core/device/launch.cuh>
//   template void ml::cuda::launch(void*, int, const MyKernel&);
//
// An element kernel is `void operator()(int index) const`. A WorkgroupKernel shares each item's
// work among threads; see workgroup.hpp. Items must not depend on one another.
namespace ml {

namespace cuda {

// The cudaStream_t on which this thread queues work for `device`.
void* current_stream(c10::Device device);

template <class Kernel>
void launch(void* stream, int count, const Kernel& kernel);

}  // namespace cuda

namespace cpu {

// Calls body(begin, end) over [0, count) on LibTorch's threads, if there are more than `grain`.
void parallel_for(int count, int grain, const std::function<void(int, int)>& body);

// This thread's scratch memory, of at least `floats` numbers.
float* scratch(int floats);

template <class Kernel>
void launch(int count, const Kernel& kernel) {
  constexpr int kGrain = WorkgroupKernel<Kernel> ? 16 : 2048;
  parallel_for(count, kGrain, [&kernel](int begin, int end) {
    const Kernel local = kernel;  // a copy cannot alias what it writes, so loops vectorise
    if constexpr (WorkgroupKernel<Kernel>) {
      float* memory = scratch(local.scratch_floats());
      for (int item = begin; item < end; ++item) local(SingleThread{}, item, memory);
    } else {
      for (int index = begin; index < end; ++index) local(index);
    }
  });
}

}  // namespace cpu

// Queues `kernel` for the items 0 to count - 1. On the CPU it has run when this returns.
template <class Kernel>
void launch(c10::Device device, int count, const Kernel& kernel) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::launch(cuda::current_stream(device), count, kernel);
  }
  cpu::launch(count, kernel);
}

}  // namespace ml
