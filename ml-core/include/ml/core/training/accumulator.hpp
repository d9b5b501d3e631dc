#pragma once

#include <ATen/core/Tensor.h>

namespace ml {

// Sums a tensor over many steps on its device, for a metric that the host reads only now and then.
// It has nothing to save once it has been taken.
class Accumulator {
 public:
  // `source` is contiguous fp32, and is written in place.
  explicit Accumulator(at::Tensor source);

  // Adds what the source holds now. This can be captured in a graph.
  void add() const;

  // The sum over all add() since it was last taken, in fp64 on the host. Waits for the device.
  at::Tensor take_sums() const;

  // The mean of take_sums().
  double take() const;

 private:
  at::Tensor source_;
  at::Tensor sums_;
};

}  // namespace ml
