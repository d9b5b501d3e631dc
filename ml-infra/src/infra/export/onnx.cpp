#include <algorithm>
#include <iterator>

#include <ml/base/market/account/account_features.hpp>
#include <ml/base/policy/detail/head.hpp>

#include "infra/export/conversions.hpp"
#include "infra/export/onnx_graph.hpp"

namespace ml {
namespace {

using onnx::Graph;
using onnx::Ints;
using onnx::Value;

constexpr const char* kInput = "observation";

// The account's features pass as they are, unless the model does not see them. The padding becomes
// 0.
Value normalized(Graph& graph, const MarketFit& fit, int width) {
  Normalizer normalizer = fit.normalizer;
  normalizer.mean.insert(normalizer.mean.begin() + kMarketFeatures, kAccountFeatures, 0);
  normalizer.scale.insert(normalizer.scale.begin() + kMarketFeatures, kAccountFeatures, 1);
  hide_account_features(fit.account_view(), &normalizer.scale[kMarketFeatures]);
  normalizer.mean.resize(width);
  normalizer.scale.resize(width);
  const Value centred = graph.op("Sub", {kInput, graph.floats(normalizer.mean, {width})});
  const Value scaled = graph.op("Mul", {centred, graph.floats(normalizer.scale, {width})});
  return graph.op("Clip",
                  {scaled, graph.scalar(-Normalizer::kClip), graph.scalar(Normalizer::kClip)});
}

Value outputs_of(Graph& graph, const Policy& policy, Value x) {
  for (const std::vector<PolicyLayer>& stage : policy.stages) {
    if (&stage != policy.stages.data()) x = graph.op("Relu", {x});
    std::vector<Value> outputs;
    outputs.reserve(stage.size());
    for (const PolicyLayer& layer : stage) {
      const std::int64_t count = std::ssize(layer.bias);
      outputs.push_back(graph.op(
          "Gemm",
          {graph.slice(x, layer.input_offset, layer.inputs),
           graph.floats(layer.weight, {count, layer.inputs}), graph.floats(layer.bias, {count})},
          {{"transB", 1}}));
    }
    x = graph.op("Concat", outputs, {{"axis", 1}});
  }
  return x;
}

// As regime_of() judges it.
Value of_regime(Graph& graph, const Value& outputs, std::int64_t width) {
  const auto above = [&](int feature, float limit) {
    return graph.op("Greater", {graph.slice(kInput, feature, 1), graph.scalar(limit)});
  };
  const auto of = [&](Regime regime) {
    return graph.slice(outputs, static_cast<int>(regime) * width, width);
  };
  const Value calm = graph.op(
      "Where", {above(kAdxFeature, kTrendingAdx), of(Regime::kTrending), of(Regime::kRanging)});
  return graph.op("Where", {above(kCusumFeature, Cusum::kThreshold), of(Regime::kVolatile), calm});
}

// From [batch, actions, atoms] to [batch, actions].
Value scores_of(Graph& graph, Value rows, const PolicyHead& head) {
  if (!head.support.empty()) {
    Value mass = graph.op("Softmax", {rows}, {{"axis", 2}});
    if (head.tail < 1) {
      const Value below = graph.op("CumSum", {mass, graph.ints({2}, {})}, {{"exclusive", 1}});
      const Value left = graph.op("Relu", {graph.op("Sub", {graph.scalar(head.tail), below})});
      mass = graph.op("Div", {graph.op("Min", {mass, left}), graph.scalar(head.tail)});
    }
    rows = graph.op("Mul", {mass, graph.floats(head.support, {std::ssize(head.support)})});
  }
  return graph.op("ReduceSum", {rows, graph.ints({2})}, {{"keepdims", 0}});
}

// As exposure_score() works it out.
Value exposure_of(Graph& graph, const Value& outputs, int count) {
  Value sum = graph.slice(outputs, 0, 1);
  for (int at = 2; at < count; at += 2) {
    const Value gate = graph.op("Tanh", {graph.slice(outputs, at + 1, 1)});
    sum = graph.op("Add", {sum, graph.op("Mul", {graph.slice(outputs, at, 1), gate})});
  }
  return graph.op("Mul", {graph.op("Exp", {graph.slice(outputs, 1, 1)}), sum});
}

// The scores of each branch.
std::vector<Value> branches_of(Graph& graph, const Policy& policy, const Value& observation) {
  const PolicyHead& head = policy.head;
  Value outputs = outputs_of(graph, policy, observation);
  if (head.exposure) return {exposure_of(graph, outputs, last_outputs(policy))};
  const std::vector<int> groups = row_groups(head);
  const std::int64_t actions = action_rows(head);
  const auto atoms = static_cast<std::int64_t>(row_length(head));
  std::int64_t first = head.dueling ? 1 : 0;
  if (head.by_regime) outputs = of_regime(graph, outputs, (first + actions) * atoms);
  const Value rows = graph.op("Reshape", {outputs, graph.ints({0, first + actions, atoms})});
  std::vector<Value> branches;
  for (const int count : groups) {
    Value own = graph.slice(rows, first, count);
    if (head.dueling) {
      const Value mean = graph.op("ReduceMean", {own}, {{"axes", Ints{1}}});
      own = graph.op("Add", {own, graph.op("Sub", {graph.slice(rows, 0, 1), mean})});
    }
    branches.push_back(scores_of(graph, own, head));
    first += count;
  }
  return branches;
}

}  // namespace

std::string onnx_model(std::span<const Policy> members, const MarketFit& fit) {
  const int width = members.front().observation_size;
  Graph graph;
  const Value observation = normalized(graph, fit, width);
  std::vector<Value> branches;
  std::int64_t count = 0;
  for (const Policy& member : members) {
    std::ranges::copy(branches_of(graph, member, observation), std::back_inserter(branches));
    count += action_rows(member.head);
  }
  return graph.model(kInput, width, graph.op("Concat", branches, {{"axis", 1}}, "scores"), count);
}

}  // namespace ml
