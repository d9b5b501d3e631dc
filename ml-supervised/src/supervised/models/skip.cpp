#include "supervised/models/skip.hpp"

#include <ATen/ATen.h>

#include "supervised/network/layers.hpp"

namespace ml::supervised {

void add_skip(Blueprint& make, const ForecastShape& shape, float gain) {
  // Even the first weights of a head give forecasts as large as a real signal.
  constexpr double kFirstShare = 0.05;
  make.tokens = make.is_recurrent ? shape.lookback : 1;
  const Dense linear(make, "skip", shape.inputs,
                     std::int64_t{shape.horizon} * shape.targets * shape.outputs(),
                     {.bias = false, .gain = 0});
  const at::Tensor share = make.parameter("share", {1}, constant_init(kFirstShare / gain));
  make.shape = shape;
  make.skip = [=, is_recurrent = make.is_recurrent](const at::Tensor& rows, const at::Tensor& point,
                                                    const Pass& pass) {
    const at::Tensor own = linear(is_recurrent ? rows : rows.slice(1, -1), pass)
                               .unflatten(2, {shape.horizon, shape.targets, shape.outputs()});
    return gain * at::addcmul(own, share, point);
  };
}

}  // namespace ml::supervised
