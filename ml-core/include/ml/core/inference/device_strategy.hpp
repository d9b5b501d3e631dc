#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/policy.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/device/execution.hpp>
#include <ml/core/inference/row_context.hpp>

namespace ml {

// The strategy contract over buffers on a device, so that a call can be captured in a graph. It
// sees no account, and so leaves the order to its caller wherever the model chooses none.
class DeviceStrategy {
 public:
  virtual ~DeviceStrategy() = default;

  // Writes what it reads of a Situation's observation.
  virtual void select_inputs(std::span<const float> observation, std::span<float> inputs) const {
    std::ranges::copy(observation.first(inputs.size()), inputs.begin());
  }

  // Queues the work for the first instruments, and can be captured from its second call with that
  // many. `inputs` is contiguous [rows, inputs], `contexts` holds a RowContext for each row, and
  // the device must be able to reach the arrays. Each row's gain also goes to `gains`, and is NaN
  // where the row is not scored.
  virtual void decide(const at::Tensor& inputs, const at::Tensor& contexts, Target* targets,
                      float* gains) = 0;
};

// `precision` is that of the products, and is not kAuto.
Result<std::unique_ptr<DeviceStrategy>> device_strategy(const Policy& policy, Device device,
                                                        Precision precision);

// For a function from the inputs to contiguous fp32 [rows, actions].
Result<std::unique_ptr<DeviceStrategy>> device_strategy(
    std::function<at::Tensor(const at::Tensor&)> logits, const std::vector<int>& branches,
    Device device);

// The mean of the members' targets, as mean_strategy() gives it, for up to `instruments` rows.
std::unique_ptr<DeviceStrategy> mean_device_strategy(
    std::vector<std::unique_ptr<DeviceStrategy>> members, Device device, int instruments);

}  // namespace ml
