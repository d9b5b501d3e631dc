#include <ml/core/training/tally.hpp>

#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>

#include "core/training/kernels.hpp"

namespace ml {

Tally::Tally(at::Tensor source)
    : source_(std::move(source)), sums_(at::zeros_like(source_, at::kDouble)) {}

void Tally::add() const {
  launch(sums_.device(), static_cast<int>(sums_.numel()),
         AddToTally{source_.data_ptr<float>(), sums_.data_ptr<double>()});
}

double Tally::take() const {
  const auto mean = sums_.cpu().mean().item<double>();
  sums_.zero_();
  return mean;
}

}  // namespace ml
