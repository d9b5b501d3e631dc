#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ml/base/policy.hpp>

// Quantization-aware training. To round a trained policy as it is, see quantized() in policy.hpp.
namespace ml {

// A weight, [outputs, inputs], as quantized() would round it. Its gradient passes straight through.
at::Tensor fake_quantize(const at::Tensor& weight);

struct QatOptions {
  int updates = 500;
  int batch = 256;
  float learning_rate = 2e-5F;  // at first; it falls to 0
  std::uint64_t seed = 0;
};

// Trains a copy of the policy, with its weights rounded in every forward pass, to give the
// original's outputs on `observations`, [rows, observation_size] on the CPU. Returns it in int8.
Result<Policy> train_quantized(const Policy& policy, const at::Tensor& observations,
                               const QatOptions& options = {});

}  // namespace ml
