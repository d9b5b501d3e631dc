#include "direct/start.hpp"

#include <ATen/ATen.h>

namespace ml::direct {
Linear tensors_of(const PolicyLayer& layer) {
  return {at::tensor(layer.weight).view({-1, layer.inputs}), at::tensor(layer.bias)};
}

Start Start::of(const Panel& panel, Span train, const Options& options) {
  LinearModel regression = screening_regression(panel, train);
  Start start{
      .rules = panel.market().with_signal(signal_of(regression, panel.count_bars(train))).rules()};
  const Shown shown = options.selects_inputs ? Shown::kSignalAndVolatility : Shown::kAll;
  for (const int feature : relevant_features(panel, regression, shown))
    start.inputs.push_back(observation_index(feature));
  // By these it can learn to hedge what the instruments have in common.
  for (const char* name : {"panel_return", "panel_return_over_20"}) {
    const auto feature = std::ranges::find(panel.feature_names(), name);
    const int input = observation_index(static_cast<int>(feature - panel.feature_names().begin()));
    if (panel.fit().pooled > 0 && std::ranges::count(start.inputs, input) == 0)
      start.inputs.push_back(input);
  }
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
