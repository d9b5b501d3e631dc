#include <ml/base/policy.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ml/base/policy/detail/head.hpp>

#include "base/finite.hpp"

namespace ml {
namespace {

Status check(const PolicyLayer& layer, std::int64_t available) {
  if (layer.inputs < 1 || layer.input_offset < 0 || layer.input_offset > available - layer.inputs) {
    return error(ErrorKind::kShape, "it reads ", layer.inputs, " inputs at offset ",
                 layer.input_offset, ", and there are ", available);
  }
  if (layer.bias.empty() || layer.weight.size() != layer.bias.size() * layer.inputs) {
    return error(ErrorKind::kShape, "it has ", layer.weight.size(), " weights for ", layer.inputs,
                 " inputs and ", layer.bias.size(), " outputs");
  }
  if (!all_finite(layer.weight) || !all_finite(layer.bias)) {
    return error(ErrorKind::kNumerical, "a weight is not finite");
  }
  if (layer.step.empty()) return ok();
  if (layer.step.size() != layer.bias.size() || !all_finite(layer.step) ||
      std::ranges::min(layer.step) <= 0) {
    return error(ErrorKind::kShape, "in int8 it needs a step above 0 for each output");
  }
  for (std::size_t at = 0; at < layer.weight.size(); ++at) {
    const float step = layer.step[at / layer.inputs];
    if (static_cast<float>(steps_in(layer.weight[at], step)) * step == layer.weight[at]) continue;
    return error(ErrorKind::kNumerical, "a weight is not from -127 to 127 whole steps");
  }
  return ok();
}

Status check(const PolicyHead& head, std::int64_t outputs) {
  if (head.branches.empty() || std::ranges::min(head.branches) < 1) {
    return error(ErrorKind::kShape, "it needs a branch, and actions in every branch");
  }
  if (const auto& rule = head.exposure) {
    if (outputs % 2 == 0 && head.branches == std::vector{1} && !head.dueling && !head.by_regime &&
        head.support.empty() && std::isfinite(rule->band + rule->volatility) && rule->band >= 0 &&
        rule->volatility >= 0) {
      return ok();
    }
    return error(ErrorKind::kShape, "an exposure is one plain score of an even number of outputs,",
                 " with a band and a volatility of at least 0");
  }
  const double combinations =
      std::accumulate(head.branches.begin(), head.branches.end(), 1.0, std::multiplies());
  if (head.joint && combinations > static_cast<double>(outputs)) {
    return error(ErrorKind::kShape, "it has ", combinations, " combinations of actions, and the ",
                 "last stage has ", outputs, " outputs");
  }
  if (head.tail > 1 || std::isnan(head.tail) || head.tail <= 0) {
    return error(ErrorKind::kShape, "its tail must be above 0 and at most 1, not ", head.tail);
  }
  const std::int64_t rows =
      (action_rows(head) + (head.dueling ? 1 : 0)) * (head.by_regime ? kRegimes : 1);
  if (outputs != rows * static_cast<std::int64_t>(row_length(head))) {
    return error(ErrorKind::kShape, "it takes ", rows, " rows of ", row_length(head),
                 " numbers, and the last stage has ", outputs, " outputs");
  }
  return all_finite(head.support) ? ok() : error(ErrorKind::kNumerical, "an atom is not finite");
}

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

Status check_policy(const Policy& policy) {
  if (policy.stages.empty()) return error(ErrorKind::kShape, "the policy has no stages");
  std::int64_t width = policy.observation_size;
  for (std::size_t stage = 0; stage < policy.stages.size(); ++stage) {
    std::int64_t outputs = 0;
    for (const PolicyLayer& layer : policy.stages[stage]) {
      ML_RETURN_IF_ERROR(with_context(check(layer, width), concat("a layer of stage ", stage)));
      outputs += std::ssize(layer.bias);
    }
    width = outputs;
  }
  return with_context(check(policy.head, width), "the policy's head");
}

Policy quantized(Policy policy) {
  for (std::vector<PolicyLayer>& stage : policy.stages) {
    for (PolicyLayer& layer : stage) {
      if (layer.step.empty()) quantize(layer);
    }
  }
  return policy;
}

}  // namespace ml
