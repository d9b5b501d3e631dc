#include "direct/start.hpp"

#include <ATen/ATen.h>

#include <ml/core/nn/layers.hpp>

namespace ml::direct {
namespace {

Linear tensors_of(const PolicyLayer& layer) {
  return {at::tensor(layer.weight).view({-1, layer.inputs}), at::tensor(layer.bias)};
}

}  // namespace

Start Start::of(const Market& market, Span train, const Options& options) {
  LinearModel regression = fit_linear(market, train, kScreeningOptions);
  Start start{.rules = market.with_signal(signal_of(regression, train.size())).rules()};
  const Shown shown = options.selects_inputs ? Shown::kSignalAndVolatility : Shown::kAll;
  for (const int feature : relevant_features(market, regression, shown))
    start.inputs.push_back(observation_index(feature));
  regression.pays = regression.pays && options.warm_start;
  start.layer = regression.policy().stages.front().front();
  start.rule = {options.band.value_or(regression.pays ? regression.rule.band : 0),
                regression.rule.volatility};
  start.training_band = regression.pays ? start.rule.band : 0;
  return start;
}

// A Policy has a ReLU after each hidden layer, so `layer`'s outputs pass them as their positive and
// their negative parts.
Policy Start::policy_with(const std::vector<std::vector<PolicyLayer>>& network) const {
  const Linear own = tensors_of(layer);
  const std::int64_t count = own.bias.numel();
  Policy policy{.observation_size = layer.inputs,
                .head = {.branches = {1}, .dueling = false, .exposure = rule}};
  for (const std::vector<PolicyLayer>& stage : network) {
    Linear joined = tensors_of(stage.front());
    if (&stage == &network.front()) {
      const at::Tensor spread =
          at::zeros({joined.bias.numel(), layer.inputs})
              .index_copy_(1, at::tensor(inputs).to(at::kLong), joined.weight);
      joined = {at::cat({spread, own.weight, -own.weight}),
                at::cat({joined.bias, own.bias, -own.bias})};
    } else if (&stage == &network.back()) {
      joined.weight = at::cat({joined.weight, at::eye(count), -at::eye(count)}, 1);
    } else {
      joined = {at::block_diag({joined.weight, at::eye(2 * count)}),
                at::cat({joined.bias, at::zeros({2 * count})})};
    }
    policy.stages.push_back({policy_layer(joined)});
  }
  return policy;
}

}  // namespace ml::direct
