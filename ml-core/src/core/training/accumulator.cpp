#include <ml/core/training/accumulator.hpp>

#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

#include "core/training/kernels.hpp"

namespace ml {

Accumulator::Accumulator(at::Tensor source)
    : source_(std::move(source)),
      sums_(make_buffer(source_.sizes(), at::kDouble, source_.device())) {}

void Accumulator::add() const {
  launch(sums_.device(), static_cast<int>(sums_.numel()),
         Accumulate{source_.data_ptr<float>(), sums_.data_ptr<double>()});
}

double Accumulator::take() const {
  const auto mean = sums_.cpu().mean().item<double>();
  sums_.zero_();
  return mean;
}

}  // namespace ml
