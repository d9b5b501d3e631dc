#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ml/base/random.hpp>
#include <ml/core/device/device.hpp>

namespace ml {

class State;

enum class Distribution : std::uint8_t {
  kUniform,     // in [0, 1)
  kSignedRoot,  // sign(x) * sqrt(|x|) of a standard normal x: a noisy layer's factorised noise
};

// Random fp32 numbers in a buffer that never moves.
class RandomBuffer {
 public:
  RandomBuffer(at::IntArrayRef shape, Distribution distribution, Random random, Device device);

  // Draws all values afresh, also under graph replay. They are 0 until then.
  void redraw();
  const at::Tensor& values() const { return values_; }

  void declare(State& state) const;

 private:
  Distribution distribution_;
  Random random_;
  at::Tensor values_;
  at::Tensor counts_;  // each value counts its own draws, so that no thread waits for another
};

}  // namespace ml
