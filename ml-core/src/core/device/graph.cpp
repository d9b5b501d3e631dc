#include <ml/core/device/graph.hpp>

#include <utility>

#include <ml/base/build.hpp>

#include "core/device/cuda_backend.hpp"

namespace ml {

Step captured(Device device, Step step) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::captured(device, std::move(step));
  }
  return step;
}

Step on_side_stream(Device device, const Step& side) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::on_side_stream(device, side);
  }
  side();
  return [] {};
}

Step deferred(Device device, Step work) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::deferred(device, std::move(work));
  }
  return work;
}

}  // namespace ml
