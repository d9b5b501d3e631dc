#pragma once

#include <ATen/core/Tensor.h>

#include <ml/base/random.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/training/execution.hpp>

namespace ml {

// The parameters of a dense layer. A noisy one (Fortunato et al., 2018) has sigmas too.
struct Linear {
  at::Tensor weight;  // [outputs, inputs]
  at::Tensor bias;    // [outputs]
  at::Tensor weight_sigma;
  at::Tensor bias_sigma;
};

// Weights uniform within sqrt(6 / (inputs + outputs)) (Glorot and Bengio, 2010), and no bias.
Linear xavier_linear(int inputs, int outputs, Random random);

// Means uniform within 1 / sqrt(inputs), and sigmas of 0.5 / sqrt(inputs).
Linear noisy_linear(int inputs, int outputs, Random random);

// The plain layer that a noisy one is under one draw of factorised noise, [inputs] and [outputs].
Linear with_noise(const Linear& layer, const at::Tensor& input_noise,
                  const at::Tensor& output_noise);

// x * weight^T + bias. The product runs in `precision`, and the result has the weight's type.
at::Tensor apply(const Linear& layer, const at::Tensor& x, Precision precision);

// Factorised noise, sign(x) * sqrt(|x|) of standard normal x, in a buffer that never moves.
class Noise {
 public:
  Noise(at::IntArrayRef shape, Random random, Device device);

  // Draws all values afresh, also under graph replay. They are 0 until then.
  void redraw();
  const at::Tensor& values() const { return values_; }

 private:
  Random random_;
  at::Tensor values_;
  at::Tensor draws_;  // each value counts its own, so that no thread waits for another
};

}  // namespace ml
