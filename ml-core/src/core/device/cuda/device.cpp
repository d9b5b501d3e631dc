#include <algorithm>

#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <dlfcn.h>

#include <ml/core/device/launch.hpp>

#include "core/device/cuda_backend.hpp"

namespace ml::cuda {
namespace {

constexpr auto kAllPools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);

c10::CachingDeviceAllocator::DeviceStats statistics_of(Device device) {
  at::globalContext().lazyInitDevice(c10::kCUDA);
  return c10::cuda::CUDACachingAllocator::getDeviceStats(
      std::max<c10::DeviceIndex>(device.index(), 0));
}

}  // namespace

// Asks the runtime itself, because LibTorch's count prints a warning where a driver is too old.
int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  static_cast<void>(cudaGetLastError());
  return 0;
}

// Through its handle, the function is that of the runtime which LibTorch was linked with.
Status check_libtorch() {
  void* const library = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return ok();
  const auto get_version =
      reinterpret_cast<decltype(&cudaRuntimeGetVersion)>(dlsym(library, "cudaRuntimeGetVersion"));
  int version = 0;
  const bool is_known = get_version != nullptr && get_version(&version) == cudaSuccess;
  dlclose(library);
  static_cast<void>(cudaGetLastError());
  if (!is_known || version / 1000 == CUDART_VERSION / 1000) return ok();
  return error(ErrorKind::kDevice, "this LibTorch is for CUDA ", version / 1000,
               ", and mltrade for CUDA ", CUDART_VERSION / 1000,
               "; install PyPI's torch, or use the device cpu");
}

Capabilities capabilities_of(Device device) {
  const c10::cuda::CUDAGuard guard(device);
  cudaDeviceProp card{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&card, guard.current_device().index()));
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
  return {.name = card.name,
          .processors = card.multiProcessorCount,
          .compute_capability = (10 * card.major) + card.minor,
          .free_bytes = static_cast<std::int64_t>(free_bytes)};
}

// What earlier runs left in LibTorch's cache is free too.
std::int64_t free_bytes(Device device) {
  const auto statistics = statistics_of(device);
  return cuda::capabilities_of(device).free_bytes +
         statistics.reserved_bytes.at(kAllPools).current -
         statistics.allocated_bytes.at(kAllPools).current;
}

MemoryUse memory_use(Device device) {
  const auto statistics = statistics_of(device);
  return {.bytes = statistics.allocated_bytes.at(kAllPools).current,
          .peak_bytes = statistics.allocated_bytes.at(kAllPools).peak,
          .peak_reserved_bytes = statistics.reserved_bytes.at(kAllPools).peak};
}

void synchronize(Device device) { c10::cuda::getCurrentCUDAStream(device.index()).synchronize(); }

void release_cached_memory() { c10::cuda::CUDACachingAllocator::emptyCache(); }

// A launch goes to the current device, so that follows the stream.
void* current_stream(Device device) {
  const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream(device.index());
  c10::cuda::set_device(stream.device_index());
  return stream.stream();
}

}  // namespace ml::cuda
