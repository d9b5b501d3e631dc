#include "supervised/network/causal.hpp"

#include <cmath>

#include <ATen/ATen.h>

#include "supervised/network/layers.hpp"

namespace ml::supervised {
namespace {

constexpr int kShortTaps = 4;
constexpr int kChunk = 32;

}  // namespace

Taps::Taps(Blueprint& make, int width, int count, int dilation)
    : history_(make.slot({std::int64_t{count - 1} * dilation, width})), dilation_(dilation) {
  make.count_activations(3.0 * width);
}

std::vector<at::Tensor> Taps::operator()(const at::Tensor& x, const Pass& pass) const {
  const std::int64_t reach = history_.sizes[0];
  const at::Tensor all = at::cat({history_.read(x, pass), x}, 1);
  history_.write(all.narrow(1, x.size(1), reach), pass);
  std::vector<at::Tensor> taps;
  for (std::int64_t start = 0; start < reach; start += dilation_) {
    taps.push_back(all.narrow(1, start, x.size(1)));
  }
  taps.push_back(x);
  return taps;
}

Layer short_convolution(Blueprint& make, int width, bool has_bias) {
  const Taps taps_of(make, width, kShortTaps);
  const Init init = uniform_init(0.5);
  const at::Tensor weight = make.parameter("convolution.weight", {kShortTaps, width}, init);
  const at::Tensor bias =
      has_bias ? make.parameter("convolution.bias", {width}, init) : at::Tensor();
  return [=](const at::Tensor& x, const Pass& pass) {
    const std::vector<at::Tensor> taps = taps_of(x, pass);
    const std::vector<at::Tensor> weights = weight.unbind(0);
    at::Tensor sum = bias;
    for (int tap = 0; tap < kShortTaps; ++tap) {
      sum = sum.defined() ? at::addcmul(sum, taps[tap], weights[tap]) : taps[tap] * weights[tap];
    }
    return at::silu(sum);
  };
}

// A starts between 1 and 16, and dt between 0.001 and 0.1 on a logarithmic scale.
SelectiveDecay::SelectiveDecay(Blueprint& make, int heads)
    : a_log_(make.parameter("a_log", {heads},
                            [](const at::Tensor& unit) { return (1 + 15 * unit).log(); })),
      dt_bias_(make.parameter("dt_bias", {heads}, [](const at::Tensor& unit) {
        return (0.001 * (std::log(100.0) * unit).exp()).expm1().log();
      })) {}

at::Tensor SelectiveDecay::step_size(const at::Tensor& x) const {
  return at::softplus(x + dt_bias_);
}

at::Tensor SelectiveDecay::log_decay(const at::Tensor& step_size) const {
  return -a_log_.exp() * step_size;
}

MatrixMemory::MatrixMemory(Blueprint& make, int heads, int keys, int values)
    : state_(make.slot({heads, keys, values})) {
  make.count_activations(
      heads * ((10.0 * kChunk) + (6.0 * (keys + values)) + (2.0 * keys * values / kChunk)));
}

at::Tensor MatrixMemory::operator()(const Recurrence& inputs, const Pass& pass) const {
  const at::Tensor state = state_.read(inputs.g, pass);
  const Recurrence by_head =
      inputs.mapped([](const at::Tensor& x) { return x.transpose(1, 2).flatten(0, 1); });
  const auto by_token = [&](const at::Tensor& output) {
    return output.unflatten(0, {state.size(0), -1}).transpose(1, 2);
  };
  if (pass.memory != nullptr && (inputs.g.size(1) == 1 || steps_on_host(inputs.g, pass))) {
    const Result<at::Tensor> output = scan_steps(by_head, state.flatten(0, 1));
    TORCH_CHECK(output.ok(), message_of(output.status()));
    return by_token(*output);
  }
  const Result<ScanResult> scanned = scan_chunks(by_head, state.flatten(0, 1), kChunk);
  TORCH_CHECK(scanned.ok(), message_of(scanned.status()));
  state_.write(scanned->state.view_as(state), pass);
  return by_token(scanned->output);
}

}  // namespace ml::supervised
