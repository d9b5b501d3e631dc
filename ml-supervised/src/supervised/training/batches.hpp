#pragma once

#include <cstdint>

#include "supervised/training/plan.hpp"

namespace ml::supervised {

struct Batch {
  at::Tensor windows;  // [part, lookback, inputs]
  at::Tensor labels;   // [part, origins, horizon, targets]
  at::Tensor weights;  // [part]; they add up to 1 over the parts of a whole batch
};

// Gathers windows from a series on its device. Every epoch has another order.
class Batches {
 public:
  Batches(const Series& series, const Plan& plan, std::uint64_t seed, Device device);

  // A function of `parts_done`, an int64 on the device, alone.
  Batch gather(const at::Tensor& parts_done) const;

  std::int64_t in_epoch() const { return ceil_div<std::int64_t>(windows_, batch_); }

 private:
  at::Tensor inputs_;
  at::Tensor labels_;
  at::Tensor input_offsets_;
  at::Tensor label_offsets_;
  at::Tensor first_rows_;  // of each window, where the series has breaks
  Random random_;
  std::int64_t windows_;
  int batch_;
  int part_;
};

}  // namespace ml::supervised
