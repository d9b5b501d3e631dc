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

at::Tensor Accumulator::take_sums() const {
  const at::Tensor sums = sums_.to(at::kCPU, at::kDouble, /*non_blocking=*/false, /*copy=*/true);
  sums_.zero_();
  return sums;
}

double Accumulator::take() const { return take_sums().mean().item<double>(); }

}  // namespace ml
