#include <ml/core/nn/layers.hpp>

#include <cmath>

#include <ATen/ATen.h>

#include <ml/core/device/detail/precision.hpp>
#include <ml/core/tensor/ops.hpp>

namespace ml {

Linear xavier_linear(int inputs, int outputs, Random random) {
  const float bound = std::sqrt(6.0F / static_cast<float>(inputs + outputs));
  return {.weight = random_uniform({outputs, inputs}, -bound, bound, random, 0),
          .bias = at::zeros({outputs})};
}

Linear noisy_linear(int inputs, int outputs, Random random) {
  const float bound = 1.0F / std::sqrt(static_cast<float>(inputs));
  return {.weight = random_uniform({outputs, inputs}, -bound, bound, random, 0),
          .bias = at::zeros({outputs}),
          .weight_sigma = at::full({outputs, inputs}, 0.5F * bound),
          .bias_sigma = at::full({outputs}, 0.5F * bound)};
}

Linear with_noise(const Linear& layer, const at::Tensor& input_noise,
                  const at::Tensor& output_noise) {
  return {.weight = layer.weight + layer.weight_sigma * at::outer(output_noise, input_noise),
          .bias = layer.bias + layer.bias_sigma * output_noise};
}

// Casts by hand, because LibTorch's autocast caches weights and would serve stale ones.
at::Tensor apply(const Linear& layer, const at::Tensor& x, Precision precision) {
  const at::ScalarType full = layer.weight.scalar_type();
  const at::ScalarType type = precision == Precision::kFp32 ? full : scalar_type(precision);
  const at::Tensor bias = layer.bias.defined() ? layer.bias.to(type) : at::Tensor();
  return at::linear(x.to(type), layer.weight.to(type), bias).to(full);
}

PolicyLayer policy_layer(const Linear& layer, int input_offset) {
  const auto values = [](const at::Tensor& tensor) {
    const at::Tensor dense = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
    return std::vector(dense.data_ptr<float>(), dense.data_ptr<float>() + dense.numel());
  };
  return {input_offset, static_cast<int>(layer.weight.size(1)), values(layer.weight),
          values(layer.bias)};
}

}  // namespace ml
