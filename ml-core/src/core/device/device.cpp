#include <ml/core/device/device.hpp>

#include <charconv>
#include <optional>

#include <ATen/Parallel.h>

#include <ml/base/build.hpp>
#include <ml/core/device/memory.hpp>

#include "core/device/cuda_backend.hpp"

namespace ml {
namespace {

std::optional<int> cuda_index(std::string_view name) {
  if (name == "cuda") return 0;
  if (!name.starts_with("cuda:")) return std::nullopt;
  int index = -1;
  const auto [end, failure] = std::from_chars(name.begin() + 5, name.end(), index);
  if (failure != std::errc() || end != name.end() || index < 0) return std::nullopt;
  return index;
}

}  // namespace

int cuda_device_count() {
  if constexpr (kBuiltWithCuda) return cuda::device_count();
  return 0;
}

Result<Device> select_device(std::string_view name) {
  if (name == "cpu") return Device(c10::kCPU);
  if constexpr (kBuiltWithCuda) ML_RETURN_IF_ERROR(cuda::check_libtorch());
  const int count = cuda_device_count();
  if (name == "auto") return count > 0 ? Device(c10::kCUDA, 0) : Device(c10::kCPU);

  const std::optional<int> index = cuda_index(name);
  if (!index) {
    return error(ErrorKind::kConfiguration, "unknown device '", name,
                 "'; use auto, cpu, cuda or cuda:N");
  }
  if (*index < count) return Device(c10::kCUDA, static_cast<c10::DeviceIndex>(*index));
  if (count > 0) {
    return error(ErrorKind::kDevice, "device '", name,
                 "' is not here: the last GPU is cuda:", count - 1);
  }
  return error(ErrorKind::kDevice, "device '", name, "' is not here: ",
               kBuiltWithCuda ? "no NVIDIA GPU with a driver for CUDA 13 was found"
                              : "this build has no CUDA, see mltrade doctor",
               "; use the device cpu");
}

Capabilities capabilities_of(Device device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::capabilities_of(device);
  }
  return {
      .name = "CPU", .processors = at::get_num_threads(), .free_bytes = free_host_memory().bytes};
}

void synchronize(Device device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) cuda::synchronize(device);
  }
}

}  // namespace ml
