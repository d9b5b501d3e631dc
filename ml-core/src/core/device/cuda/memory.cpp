#include <algorithm>

#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>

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

}  // namespace ml::cuda
