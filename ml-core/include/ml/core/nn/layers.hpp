#pragma once

#include <ATen/core/Tensor.h>

#include <ml/base/policy.hpp>
#include <ml/base/random.hpp>
#include <ml/core/device/execution.hpp>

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

// Weights uniform within 1 / sqrt(inputs), and sigmas of 0.5 / sqrt(inputs). The bias starts at 0:
// a random one favours the same actions in every state, and the noise may never try the others.
Linear noisy_linear(int inputs, int outputs, Random random);

// The plain layer that a noisy one is under one draw of factorised noise, [inputs] and [outputs].
Linear with_noise(const Linear& layer, const at::Tensor& input_noise,
                  const at::Tensor& output_noise);

// x * weight^T + bias. The product runs in `precision`, and the result has the weight's type.
at::Tensor apply(const Linear& layer, const at::Tensor& x, Precision precision);

// A copy without noise, which reads its stage's inputs from `input_offset` on.
PolicyLayer policy_layer(const Linear& layer, int input_offset = 0);

}  // namespace ml
