#include "dqn/learner/q_network.hpp"

#include <array>
#include <numbers>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>

#include "dqn/learner/limits.hpp"

namespace ml::dqn {
namespace {

int outputs_per_action(const QShape& shape) {
  return shape.head == Head::kImplicitQuantile ? 1 : shape.points;
}

Status check_size(const QShape& shape) {
  if (shape.trunk.empty() || shape.trunk.size() > kMaxTrunkLayers) {
    return error(ErrorKind::kConfiguration, "dqn.trunk needs from 1 to ", kMaxTrunkLayers,
                 " widths, not ", shape.trunk.size());
  }
  const std::int64_t copies = shape.head == Head::kImplicitQuantile ? shape.points : 1;
  std::int64_t weights = 0;
  for (const std::int64_t actions : shape.branches) {
    weights += padded_width(shape.stream_width) *
               ((copies * shape.trunk.back()) +
                (actions * shape.points * (shape.by_regime ? kRegimes : 1)));
  }
  if (weights <= kMaxWeights) return ok();
  return error(ErrorKind::kConfiguration, "the streams would have ", weights, " weights, and the ",
               "limit is ", kMaxWeights, "; lower dqn.stream_width, dqn.atoms or dqn.quantiles");
}

std::vector<LayerSpec> last_layers(const QShape& shape) {
  constexpr std::array kRegimeNames = {".ranging", ".trending", ".volatile"};
  std::vector<LayerSpec> layers;
  for (int regime = 0; regime < (shape.by_regime ? kRegimes : 1); ++regime) {
    for (int stream = 0; stream < shape.streams(); ++stream) {
      const int branch = stream - (shape.dueling ? 1 : 0);
      layers.push_back(
          {.name = concat(branch < 0 ? "value" : concat("advantage.", branch),
                          shape.by_regime ? kRegimeNames.at(regime) : ""),
           .input_offset = stream * shape.stream_width,
           .inputs = shape.stream_width,
           .outputs = (branch < 0 ? 1 : shape.branches[branch]) * outputs_per_action(shape),
           .noisy = shape.noisy});
    }
  }
  return layers;
}

}  // namespace

Result<QNetwork> QNetwork::create(QShape shape) {
  ML_RETURN_IF_ERROR(check_size(shape));
  auto stages = trunk_stages(shape.observation_size, shape.trunk);
  const auto streams = static_cast<float>(shape.streams());
  stages.push_back({{.name = "streams",
                     .inputs = shape.trunk.back(),
                     .outputs = shape.streams() * shape.stream_width,
                     .noisy = shape.noisy,
                     .input_gradient_scale = shape.scale_trunk_gradient ? 1 / streams : 1}});
  stages.push_back(last_layers(shape));
  Network layers(shape.observation_size, stages);
  return QNetwork(std::move(shape), std::move(layers));
}

QNetwork::QNetwork(QShape shape, Network layers)
    : shape_(std::move(shape)), layers_(std::move(layers)) {
  if (shape_.head != Head::kImplicitQuantile) return;
  embedding_.emplace(kCosines, trunk_stages(kCosines, {shape_.trunk.back()}));
}

at::Tensor QNetwork::initialize(Random random) const {
  at::Tensor own = layers_.initialize(random);
  if (!embedding_) return own;
  // It starts near 1, so that the levels differ only as far as the returns do.
  const at::Tensor embedding = 0.1 * embedding_->initialize(random.fork(kMaxWeights));
  embedding_->stages().front().front().in(embedding).bias.fill_(1);
  return at::cat({own, embedding});
}

// From the usual start, C51's distributions are flat over the whole support. A reward then barely
// moves them, and it takes thousands of updates until they have contracted enough to tell actions
// apart. They start narrow instead, and alike for all actions, so that none is ruled out untried.
at::Tensor QNetwork::initialize_near_zero(Random random) const {
  constexpr double kDeviationInAtoms = 2;
  constexpr double kLowestLogit = -8;  // so that any atom can still gain mass
  at::Tensor weights = initialize(random);
  if (shape_.head != Head::kCategorical) return weights;
  const at::Tensor deviations =
      (at::arange(shape_.points) - ((shape_.points - 1) / 2.0)) / kDeviationInAtoms;
  const at::Tensor logits = (-0.5 * deviations.square()).clamp_min(kLowestLogit);
  for (const PlacedLayer& layer : layers_.stages().back()) {
    layer.in(weights).weight.zero_();
    layer.in(weights).bias.unflatten(0, {-1, shape_.points}).copy_(logits);
  }
  return weights;
}

// [..., the trunk's width]
at::Tensor QNetwork::embed(const at::Tensor& parameters, const at::Tensor& levels,
                           Precision precision) const {
  TORCH_INTERNAL_ASSERT(embedding_.has_value());
  const at::Tensor angles =
      levels.reshape({-1, 1}) * at::arange(kCosines, levels.options()) * std::numbers::pi;
  return embedding_
      ->forward(parameters.slice(0, layers_.parameter_size()), angles.cos(), {}, precision)[0]
      .relu()
      .unflatten(0, levels.sizes());
}

std::vector<at::Tensor> QNetwork::outputs(const Input& input, const at::Tensor& levels,
                                          const Network::Hook& watch) const {
  const auto between = [&](std::size_t stage, const at::Tensor& activations) {
    at::Tensor x = watch ? watch(stage, activations) : activations;
    if (!embedding_ || stage != shape_.trunk.size()) return x;
    return (x.unsqueeze(1) * embed(input.parameters, levels, input.precision)).flatten(0, 1);
  };
  const std::vector<at::Tensor> last =
      layers_.forward(input.parameters, input.state, input.noise, input.precision, between);

  const std::int64_t rows = input.state.size(0);
  const int streams = shape_.streams();
  std::vector<at::Tensor> outputs;
  for (int stream = 0; stream < streams; ++stream) {
    at::Tensor own = last[stream].reshape({rows, -1});
    if (shape_.by_regime) {
      const auto of = [&](int regime) {
        return last[(regime * streams) + stream].reshape({rows, -1});
      };
      own = pick(at::stack({own, of(1), of(2)}, 1), input.regime);
    }
    outputs.push_back(embedding_ ? own.unflatten(1, {levels.size(1), -1}).transpose(1, 2)
                                 : own.unflatten(1, {-1, shape_.points}));
  }
  if (!shape_.dueling) return outputs;
  const at::Tensor value = outputs.front();
  outputs.erase(outputs.begin());
  for (at::Tensor& advantage : outputs)
    advantage = value + advantage - advantage.mean(1, /*keepdim=*/true);
  return outputs;
}

at::Tensor QNetwork::support(const at::TensorOptions& options) const {
  return at::linspace(-shape_.value_range, shape_.value_range, shape_.points, options);
}

at::Tensor QNetwork::midpoints(const at::TensorOptions& options) const {
  return (at::arange(shape_.points, options) + 0.5) / shape_.points;
}

// QR's score is the mean of its lowest quantiles. IQN's takes all of its own from that range.
at::Tensor QNetwork::quantile_weights(const at::TensorOptions& options) const {
  const double count = shape_.points * (embedding_ ? 1.0 : shape_.cvar);
  return (count - at::arange(shape_.points, options)).clamp(0, 1) / count;
}

at::Tensor QNetwork::scores(const Input& input, const Network::Hook& watch) const {
  const at::TensorOptions options = input.state.options();
  const at::Tensor levels =
      embedding_ ? (shape_.cvar * midpoints(options)).expand({input.state.size(0), -1})
                 : at::Tensor();
  const at::Tensor all = at::cat(outputs(input, levels, watch), 1);
  if (shape_.head != Head::kCategorical) return (all * quantile_weights(options)).sum(2);
  at::Tensor mass = all.softmax(2);
  if (shape_.cvar < 1) {
    const at::Tensor below = mass.cumsum(2) - mass;
    mass = at::minimum(mass, (shape_.cvar - below).clamp_min(0)) / shape_.cvar;
  }
  return (mass * support(options)).sum(2);
}

Policy QNetwork::policy(const at::Tensor& parameters) const {
  const at::Tensor flat = parameters.cpu();
  Policy policy{
      .observation_size = shape_.observation_size,
      .stages = layers_.policy_stages(flat),
      .head = {
          .branches = shape_.branches, .dueling = shape_.dueling, .by_regime = shape_.by_regime}};
  if (shape_.head == Head::kCategorical) {
    const at::Tensor atoms = support(at::kFloat);
    policy.head.support.assign(atoms.data_ptr<float>(), atoms.data_ptr<float>() + shape_.points);
    policy.head.tail = shape_.cvar;
    return policy;
  }

  const std::int64_t points = shape_.points;
  const std::size_t streams_stage = shape_.trunk.size();
  if (embedding_) {
    // Each stream stands once for each level, with that level's embedding in its weights.
    const Linear streams = layers_.stages()[streams_stage].front().in(flat);
    const at::Tensor factors =
        embed(flat, shape_.cvar * midpoints(flat.options()), Precision::kFp32);
    const auto by_stream = [&](const at::Tensor& x) {
      return x.unflatten(0, {shape_.streams(), 1, -1});
    };
    policy.stages[streams_stage] = {
        policy_layer({(by_stream(streams.weight) * factors.unsqueeze(1)).flatten(0, 2),
                      by_stream(streams.bias).expand({-1, points, -1}).flatten()})};
  }
  const at::Tensor weights = quantile_weights(at::kFloat);
  policy.stages.back().clear();
  for (const PlacedLayer& layer : layers_.stages().back()) {
    const Linear last = layer.in(flat);
    policy.stages.back().push_back(
        embedding_ ? policy_layer({last.weight.repeat({1, points}) / points, last.bias},
                                  layer.input_offset * shape_.points)
                   : policy_layer({weights.matmul(last.weight.unflatten(0, {-1, points})),
                                   last.bias.unflatten(0, {-1, points}).matmul(weights)},
                                  layer.input_offset));
  }
  return policy;
}

at::Tensor greedy(const at::Tensor& scores, const at::Tensor& mask,
                  const std::vector<int>& branches) {
  std::vector<at::Tensor> best;
  int first = 0;
  for (const int size : branches) {
    best.push_back(masked_argmax(scores.narrow(1, first, size), mask.narrow(1, first, size)));
    first += size;
  }
  return at::stack(best, 1);
}

}  // namespace ml::dqn
