#include <ml/core/device/graph.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/build.hpp>

#include "core/device/cuda_backend.hpp"
#include "core/device/in_turn.hpp"

namespace ml {

Step captured(Device device, Step step) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::captured(device, std::move(step));
  }
  return step;
}

Iteration::Iteration(Device device, std::vector<Part> parts) {
  const bool is_whole = !parts.empty() && std::ranges::all_of(parts, &Part::is_captured);
  std::vector<Step> steps(parts.size());
  std::ranges::transform(parts, steps.begin(), [&](const Part& part) {
    return part.is_captured && !is_whole ? captured(device, part.step) : part.step;
  });
  if constexpr (kBuiltWithCuda) {
    if (is_whole && device.is_cuda()) {
      repeat_ = cuda::repeated(device, steps);
      return;
    }
  }
  repeat_ = [steps = std::move(steps)](std::int64_t count, const Step& near_end) {
    run_in_turn(steps, count, near_end);
  };
}

std::int64_t shared_iterations() {
  if constexpr (kBuiltWithCuda) return cuda::shared_iterations();
  return 0;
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

void run_apart(Device device, const Step& work) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::run_apart(device, work);
  }
  work();
}

}  // namespace ml
