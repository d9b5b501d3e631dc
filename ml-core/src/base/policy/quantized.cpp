#include <algorithm>
#include <cmath>

#include <ml/base/detail/policy_head.hpp>
#include <ml/base/policy.hpp>

namespace ml {
namespace {

void quantize(PolicyLayer& layer) {
  layer.step.resize(layer.bias.size());
  for (std::size_t output = 0; output < layer.step.size(); ++output) {
    const auto row = std::span(layer.weight).subspan(output * layer.inputs, layer.inputs);
    const auto [lowest, highest] = std::ranges::minmax(row);
    const float step = std::max({-lowest, highest, kMinInt8Range}) / kInt8Steps;
    for (float& weight : row) weight = static_cast<float>(steps_in(weight, step)) * step;
    layer.step[output] = step;
  }
}

}  // namespace

Policy quantized(Policy policy) {
  for (std::vector<PolicyLayer>& stage : policy.stages) {
    for (PolicyLayer& layer : stage) {
      if (layer.step.empty()) quantize(layer);
    }
  }
  return policy;
}

}  // namespace ml
