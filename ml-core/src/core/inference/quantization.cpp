#include <ml/core/inference/quantization.hpp>

#include <ranges>

#include <ATen/ATen.h>

#include <ml/base/policy/detail/head.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/optim/options.hpp>

#include "core/inference/policy_network.hpp"

namespace ml {
namespace {

at::Tensor rounded(const at::Tensor& weight) {
  const at::Tensor step =
      weight.abs().amax(1, /*keepdim=*/true).clamp_min(kMinInt8Range) / kInt8Steps;
  return (weight / step).round() * step;
}

// The flat parameters with their weights rounded.
at::Tensor fake_quantize(const Network& network, const at::Tensor& parameters) {
  const at::Tensor values = parameters.detach().clone();
  for (const PlacedLayer& layer : std::views::join(network.stages())) {
    layer.in(values).weight.copy_(rounded(layer.in(values).weight));
  }
  return values + (parameters - parameters.detach());
}

Result<Policy> distil(Policy policy, const at::Tensor& observations, const QatOptions& options) {
  const PolicyNetwork original(policy);
  const Network& network = original.network;
  const at::Tensor parameters = original.parameters.clone().requires_grad_();
  ML_ASSIGN_OR_RETURN(
      Adam adam, Adam::create({parameters}, adam_options({.learning_rate = options.learning_rate,
                                                          .final_rate_share = 0},
                                                         options.updates, Precision::kFp32)));
  const Random random(options.seed, Stream::kShuffle);
  std::vector<std::int64_t> rows(options.batch);
  for (int update = 0; update < options.updates; ++update) {
    for (int row = 0; row < options.batch; ++row)
      rows[row] = random.below(observations.size(0), update, row);
    const at::Tensor batch = observations.index_select(0, at::tensor(rows));
    const at::Tensor wanted = at::cat(network.forward(original.parameters, batch), 1);
    const at::Tensor given = at::cat(network.forward(fake_quantize(network, parameters), batch), 1);
    adam.zero_gradients();
    // The errors are small, and as a mean square their gradient would drown in Adam's epsilon.
    ((given - wanted).square().mean() + 1e-30F).log().backward();
    adam.step();
  }
  policy.stages = network.policy_stages(parameters);
  return quantized(std::move(policy));
}

}  // namespace

at::Tensor fake_quantize(const at::Tensor& weight) {
  return rounded(weight.detach()) + (weight - weight.detach());
}

Result<Policy> train_quantized(const Policy& policy, const at::Tensor& observations,
                               const QatOptions& options) {
  ML_RETURN_IF_ERROR(check_policy(policy));
  if (!observations.defined() || observations.dim() != 2 || observations.size(0) < 1 ||
      observations.size(1) != policy.observation_size || !observations.is_cpu()) {
    return error(ErrorKind::kShape, "train_quantized takes observations of [rows, ",
                 policy.observation_size, "] on the CPU");
  }
  if (options.updates < 1 || options.batch < 1) {
    return error(ErrorKind::kConfiguration, "train_quantized needs at least one update of one row");
  }
  return guarded([&] { return distil(policy, observations, options); });
}

}  // namespace ml
