#include <algorithm>
#include <cassert>
#include <cmath>
#include <limits>

#include <ml/base/policy.hpp>

#include "base/policy/head.hpp"
#include "base/policy/kernels.hpp"

namespace ml {
namespace {

using policy_kernels::Block;
using policy_kernels::Input;
using policy_kernels::kBlock;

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

float tail_mean(const float* logits, const float* shift, const PolicyHead& head) {
  const std::size_t atoms = head.support.size();
  float top = logits[0] + shift[0];
  for (std::size_t atom = 0; atom < atoms; ++atom) top = std::max(top, logits[atom] + shift[atom]);
  const auto weight = [&](std::size_t atom) { return std::exp(logits[atom] + shift[atom] - top); };
  float mass = 0;
  for (std::size_t atom = 0; atom < atoms; ++atom) mass += head.tail * weight(atom);
  float left = mass;
  float moment = 0;
  for (std::size_t atom = 0; atom < atoms && left > 0; ++atom) {
    moment += std::min(weight(atom), left) * head.support[atom];
    left -= weight(atom);
  }
  return moment / mass;
}

// The first of the best among the legal ones, or 0.
int best_of(std::span<const float> scores, const auto& is_legal) {
  int best = -1;
  for (int at = 0; at < std::ssize(scores); ++at) {
    if (is_legal(at) && (best < 0 || scores[at] > scores[best])) best = at;
  }
  return std::max(best, 0);
}

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

}  // namespace

struct PolicyRunner::State {
  Policy policy;
  std::vector<int> groups;
  std::vector<Stage> stages;
  std::vector<float> support;  // padded, like `shift`, for policy_kernels::expectations
  std::vector<float> shift;    // what dueling adds to each row of a branch
  std::vector<float> scores;
};

Result<PolicyRunner> PolicyRunner::create(Policy policy) {
  ML_RETURN_IF_ERROR(check_policy(policy));
  return PolicyRunner(std::move(policy));
}

PolicyRunner::PolicyRunner(Policy policy) : state_(std::make_unique<State>()) {
  for (const std::vector<PolicyLayer>& layers : policy.stages) {
    Stage& stage = state_->stages.emplace_back();
    std::size_t outputs = 0;
    for (const PolicyLayer& layer : layers) outputs += stage.layers.emplace_back(layer).outputs();
    stage.output.resize(outputs + kBlock);
  }
  const std::size_t atoms = row_length(policy.head);
  state_->support = policy.head.support;
  state_->support.resize(atoms + kBlock, 0);
  state_->shift.resize(atoms, 0);
  state_->shift.resize(atoms + kBlock, kMinusInfinity);
  state_->groups = row_groups(policy.head);
  state_->scores.resize(action_rows(policy.head));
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

std::span<const float> PolicyRunner::scores(std::span<const float> observation, Regime regime) {
  auto& [policy, groups, stages, support, shift, scores] = *state_;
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

  const std::size_t atoms = row_length(policy.head);
  const PolicyHead& head = policy.head;
  const std::size_t outputs = (scores.size() + (head.dueling ? 1 : 0)) * atoms;
  const float* const value = input + (head.by_regime ? static_cast<int>(regime) * outputs : 0);
  const float* rows = head.dueling ? value + atoms : value;
  float* score = scores.data();
  for (const int actions : groups) {
    if (head.dueling) dueling_shift(value, rows, actions, {shift.data(), atoms});
    if (head.support.empty()) {
      for (int at = 0; at < actions; ++at) score[at] = rows[at] + shift[0];
    } else if (head.tail < 1) {
      for (int at = 0; at < actions; ++at)
        score[at] = tail_mean(rows + (at * atoms), shift.data(), head);
    } else {
      policy_kernels::expectations(rows, atoms, shift.data(), support.data(),
                                   std::span(score, actions));
    }
    rows += actions * atoms;
    score += actions;
  }
  return scores;
}

void PolicyRunner::act(std::span<const float> observation, std::span<const std::uint8_t> mask,
                       std::span<int> action, Regime regime) {
  const std::span<const float> score = scores(observation, regime);
  const std::vector<int>& branches = policy().head.branches;
  assert(action.size() == branches.size());

  if (policy().head.joint) {
    // Writes a combination's actions, and says whether all of them are legal.
    const auto take = [&](int combination) {
      bool legal = true;
      for (std::size_t branch = branches.size(), first = mask.size(); branch-- > 0;) {
        first -= branches[branch];
        action[branch] = combination % branches[branch];
        combination /= branches[branch];
        legal = legal && mask[first + action[branch]] != 0;
      }
      return legal;
    };
    take(best_of(score, take));
    return;
  }
  for (std::size_t branch = 0, first = 0; branch < branches.size(); first += branches[branch++]) {
    action[branch] = best_of(score.subspan(first, branches[branch]),
                             [&](int at) { return mask[first + at] != 0; });
  }
}

}  // namespace ml
