#include <algorithm>
#include <cassert>
#include <cmath>
#include <limits>
#include <numeric>

#include <ml/base/policy.hpp>

#include "base/policy/kernels.hpp"

namespace ml {
namespace {

using policy_kernels::Block;
using policy_kernels::Input;
using policy_kernels::kBlock;

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

std::int64_t action_count(const PolicyHead& head) {
  return std::accumulate(head.branches.begin(), head.branches.end(), std::int64_t{0});
}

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
  return ok();
}

Status check(const PolicyHead& head, std::int64_t outputs) {
  if (head.branches.empty() || std::ranges::min(head.branches) < 1 || head.support.empty()) {
    return error(ErrorKind::kShape, "it needs a support, a branch, and actions in every branch");
  }
  const std::int64_t rows = action_count(head) + (head.dueling ? 1 : 0);
  if (outputs != rows * std::ssize(head.support)) {
    return error(ErrorKind::kShape, "it takes ", rows, " rows of ", head.support.size(),
                 " logits, and the last stage has ", outputs, " outputs");
  }
  return all_finite(head.support) ? ok() : error(ErrorKind::kNumerical, "an atom is not finite");
}

Status check(const Policy& policy) {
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

// A layer laid out for policy_kernels::multiply, with its outputs padded to whole blocks.
class PackedLayer {
 public:
  explicit PackedLayer(const PolicyLayer& layer)
      : input_offset_(layer.input_offset),
        outputs_(layer.bias.size()),
        bias_((outputs_ + kBlock - 1) / kBlock),
        weight_(bias_.size() * layer.inputs),
        live_(layer.inputs) {
    const std::size_t inputs = layer.inputs;
    for (std::size_t row = 0; row < outputs_; ++row) {
      bias_[row / kBlock].values[row % kBlock] = layer.bias[row];
      for (std::size_t column = 0; column < inputs; ++column) {
        weight_[row / kBlock * inputs + column].values[row % kBlock] =
            layer.weight[row * inputs + column];
      }
    }
  }

  std::size_t outputs() const { return outputs_; }

  // Inputs at or below `floor` count as 0. Writes zeros up to kBlock past the outputs.
  void apply(const float* input, float floor, float* output) {
    const int inputs = static_cast<int>(live_.size());
    std::size_t count = 0;
    for (int index = 0; index < inputs; ++index) {
      const float value = input[input_offset_ + index];
      live_[count] = {.index = index, .value = value};
      count += value <= floor ? 0 : 1;
    }
    policy_kernels::multiply(weight_.data(), inputs, bias_, std::span(live_).first(count), output);
  }

 private:
  int input_offset_;
  std::size_t outputs_;
  std::vector<Block> bias_;    // [blocks]
  std::vector<Block> weight_;  // [blocks, inputs]
  std::vector<Input> live_;
};

struct Stage {
  std::vector<PackedLayer> layers;
  std::vector<float> output;  // before the ReLU, and kBlock longer than the layers need
};

// The value's row less the mean of the actions' rows.
void dueling_shift(const float* value, const float* rows, int actions, std::span<float> shift) {
  const std::size_t atoms = shift.size();
  for (std::size_t atom = 0; atom < atoms; ++atom) {
    float sum = 0;
    for (int action = 0; action < actions; ++action) sum += rows[action * atoms + atom];
    shift[atom] = value[atom] - sum / static_cast<float>(actions);
  }
}

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

}  // namespace

struct PolicyRunner::State {
  Policy policy;
  std::vector<Stage> stages;
  std::vector<float> support;  // padded, like `shift`, for policy_kernels::expectations
  std::vector<float> shift;    // what dueling adds to each row of a branch
  std::vector<float> scores;
};

Result<PolicyRunner> PolicyRunner::create(Policy policy) {
  ML_RETURN_IF_ERROR(check(policy));
  return PolicyRunner(std::move(policy));
}

PolicyRunner::PolicyRunner(Policy policy) : state_(std::make_unique<State>()) {
  for (const std::vector<PolicyLayer>& layers : policy.stages) {
    Stage& stage = state_->stages.emplace_back();
    std::size_t outputs = 0;
    for (const PolicyLayer& layer : layers) outputs += stage.layers.emplace_back(layer).outputs();
    stage.output.resize(outputs + kBlock);
  }
  const std::size_t atoms = policy.head.support.size();
  state_->support = policy.head.support;
  state_->support.resize(atoms + kBlock, 0);
  state_->shift.resize(atoms, 0);
  state_->shift.resize(atoms + kBlock, kMinusInfinity);
  state_->scores.resize(action_count(policy.head));
  state_->policy = std::move(policy);
}

PolicyRunner::PolicyRunner(const PolicyRunner& other)
    : state_(std::make_unique<State>(*other.state_)) {}
PolicyRunner::PolicyRunner(PolicyRunner&& other) noexcept = default;
PolicyRunner::~PolicyRunner() = default;

PolicyRunner& PolicyRunner::operator=(PolicyRunner other) noexcept {
  state_ = std::move(other.state_);
  return *this;
}

const Policy& PolicyRunner::policy() const { return state_->policy; }

std::span<const float> PolicyRunner::scores(std::span<const float> observation) {
  auto& [policy, stages, support, shift, scores] = *state_;
  assert(std::ssize(observation) == policy.observation_size);

  // A stage applies the ReLU of the one before, by skipping the inputs that are not above 0.
  const float* input = observation.data();
  float floor = kMinusInfinity;
  for (Stage& stage : stages) {
    float* output = stage.output.data();
    for (PackedLayer& layer : stage.layers) {
      layer.apply(input, floor, output);
      output += layer.outputs();
    }
    input = stage.output.data();
    floor = 0;
  }

  const std::size_t atoms = policy.head.support.size();
  const float* const value = input;
  const float* rows = policy.head.dueling ? value + atoms : value;
  std::span<float> unscored = scores;
  for (const int actions : policy.head.branches) {
    if (policy.head.dueling) dueling_shift(value, rows, actions, {shift.data(), atoms});
    policy_kernels::expectations(rows, atoms, shift.data(), support.data(),
                                 unscored.first(actions));
    rows += actions * atoms;
    unscored = unscored.subspan(actions);
  }
  return scores;
}

void PolicyRunner::act(std::span<const float> observation, std::span<const std::uint8_t> mask,
                       std::span<int> action) {
  const std::span<const float> score = scores(observation);
  const std::vector<int>& branches = policy().head.branches;
  assert(mask.size() == score.size() && action.size() == branches.size());

  int first = 0;
  for (std::size_t branch = 0; branch < branches.size(); ++branch) {
    int best = -1;
    for (int at = first; at < first + branches[branch]; ++at) {
      if (mask[at] != 0 && (best < 0 || score[at] > score[best])) best = at;
    }
    action[branch] = best < 0 ? 0 : best - first;
    first += branches[branch];
  }
}

}  // namespace ml
