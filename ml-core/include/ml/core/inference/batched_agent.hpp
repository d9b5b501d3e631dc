#pragma once

#include <cstdint>
#include <memory>

#include <ATen/core/Tensor.h>

#include <ml/base/market/advice.hpp>
#include <ml/base/policy.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/device/execution.hpp>
#include <ml/core/inference/row_context.hpp>

namespace ml {

// An Agent for many rows at once, on either device.
class BatchedAgent {
 public:
  // `precision` is that of the products, and is not kAuto.
  static Result<std::unique_ptr<BatchedAgent>> create(const Policy& policy, int rows, Device device,
                                                      Precision precision);
  virtual ~BatchedAgent() = default;

  // Queues the work, and can be captured. `observations` is contiguous [rows, observation_size],
  // and the device must be able to reach the arrays. Each row's gain also goes to `gains`, and is
  // NaN where the row is not scored.
  virtual void advise(const at::Tensor& observations, const RowContext* contexts, Advice* advice,
                      float* gains) = 0;
};

}  // namespace ml
