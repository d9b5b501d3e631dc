#include <ml/core/nn/layers.hpp>

#include <cmath>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/precision.hpp>

#include "core/nn/kernels.hpp"

namespace ml {

Linear xavier_linear(int inputs, int outputs, Random random) {
  const float bound = std::sqrt(6.0F / static_cast<float>(inputs + outputs));
  return {.weight = random_uniform({outputs, inputs}, -bound, bound, random, 0),
          .bias = at::zeros({outputs})};
}

Linear noisy_linear(int inputs, int outputs, Random random) {
  const float bound = 1.0F / std::sqrt(static_cast<float>(inputs));
  return {.weight = random_uniform({outputs, inputs}, -bound, bound, random, 0),
          .bias = random_uniform({outputs}, -bound, bound, random, 1),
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
  return at::linear(x.to(type), layer.weight.to(type), layer.bias.to(type)).to(full);
}

Noise::Noise(at::IntArrayRef shape, Random random, Device device)
    : random_(random),
      values_(at::zeros(shape, at::device(device).dtype(at::kFloat))),
      draws_(at::zeros(shape, at::device(device).dtype(at::kLong))) {}

void Noise::redraw() {
  launch(values_.device(), static_cast<int>(values_.numel()),
         DrawNoise{random_, draws_.data_ptr<std::int64_t>(), values_.data_ptr<float>()});
}

}  // namespace ml
