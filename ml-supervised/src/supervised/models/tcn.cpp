// Bai, Kolter and Koltun, 2018: An Empirical Evaluation of Generic Convolutional and Recurrent
// Networks for Sequence Modeling.
#include <cmath>

#include <ATen/ATen.h>

#include "supervised/models/common.hpp"
#include "supervised/network/causal.hpp"
#include "supervised/network/layers.hpp"

namespace ml::supervised {
namespace {

constexpr int kMaxReach = 4096;

// A dilated causal convolution with weight normalisation, then ReLU and dropout.
Layer convolution(Blueprint& make, const std::string& name, const Tcn& model, int dilation) {
  const int width = model.stack.width;
  const int inputs = model.kernel * width;
  const Taps taps(make, width, model.kernel, dilation);
  const Init init = uniform_init(1 / std::sqrt(inputs));
  const at::Tensor direction = make.parameter(name + ".direction", {width, inputs}, init);
  const at::Tensor length = make.parameter(name + ".length", {width, 1}, constant_init(0.5));
  const at::Tensor bias = make.parameter(name + ".bias", {width}, init);
  const Dropout drop(make, model.stack.dropout);
  make.count_activations(inputs + (3.0 * width));

  return [=](const at::Tensor& x, const Pass& pass) {
    const at::Tensor weight = direction * (length / direction.norm(2, {1}, /*keepdim=*/true));
    return drop(apply({weight, bias}, at::cat(taps(x, pass), 2), pass.precision).relu(), pass);
  };
}

}  // namespace

void declare(const ModelKeys& keys, Tcn& model) {
  declare(keys, model.stack);
  keys.add("kernel", model.kernel,
           "The kernel size of a convolution. Each block doubles its dilation.")
      .between(2, 16);
}

Status build(Blueprint& make, const Tcn& model) {
  const int reach = (model.kernel - 1) * static_cast<int>(std::exp2(model.stack.layers - 1));
  if (reach > kMaxReach) {
    return error(ErrorKind::kConfiguration, "tcn.layers and tcn.kernel make a convolution reach ",
                 reach, " tokens back, and the limit is ", kMaxReach);
  }
  return add_stack(make, model.stack, [&, dilation = 1](int) mutable {
    const Layer first = convolution(make, "first", model, dilation);
    const Layer second = convolution(make, "second", model, dilation);
    make.add([=](const at::Tensor& x, const Pass& pass) {
      return (x + second(first(x, pass), pass)).relu();
    });
    dilation *= 2;
  });
}

}  // namespace ml::supervised
