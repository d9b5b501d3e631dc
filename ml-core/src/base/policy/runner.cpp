#include <algorithm>
#include <cassert>
#include <cmath>
#include <limits>

#include <ml/base/policy.hpp>
#include <ml/base/policy/detail/decode.hpp>
#include <ml/base/policy/detail/head.hpp>

#include "base/policy/kernels.hpp"

namespace ml {
namespace {

using policy_kernels::Block;
using policy_kernels::Epilogue;
using policy_kernels::Input;
using policy_kernels::kBlock;

// A layer laid out for policy_kernels::multiply, with its outputs padded to whole blocks.
class PackedLayer {
 public:
  explicit PackedLayer(const PolicyLayer& layer)
      : input_offset_(layer.input_offset),
        inputs_(layer.inputs),
        outputs_(layer.bias.size()),
        epilogue_(ceil_div(outputs_, kBlock)) {
    const bool is_int8 = !layer.step.empty();
    fp32_.resize(is_int8 ? 0 : epilogue_.size() * inputs_);
    int8_.resize(is_int8 ? epilogue_.size() * inputs_ : 0);
    for (std::size_t row = 0; row < outputs_; ++row) {
      const std::size_t block = row / kBlock;
      const std::size_t lane = row % kBlock;
      epilogue_[block].bias.values[lane] = layer.bias[row];
      epilogue_[block].step.values[lane] = is_int8 ? layer.step[row] : 1;
      for (int column = 0; column < inputs_; ++column) {
        const float weight = layer.weight[row * inputs_ + column];
        if (is_int8) {
          int8_[block * inputs_ + column].values[lane] = steps_in(weight, layer.step[row]);
        } else {
          fp32_[block * inputs_ + column].values[lane] = weight;
        }
      }
    }
  }

  std::size_t outputs() const { return outputs_; }

  // Inputs at or below `floor` count as 0. Writes up to kBlock past the outputs.
  void apply(const float* input, float floor, Input* live, float* output) const {
    std::size_t count = 0;
    const float* const own = input + input_offset_;
    for (int index = 0, end = inputs_; index < end; ++index) {
      const float value = own[index];
      live[count] = {.index = index, .value = value};
      count += value <= floor ? 0 : 1;
    }
    if (int8_.empty()) {
      policy_kernels::multiply(fp32_.data(), inputs_, epilogue_, {live, count}, output);
    } else {
      policy_kernels::multiply(int8_.data(), inputs_, epilogue_, {live, count}, output);
    }
  }

 private:
  int input_offset_;
  int inputs_;
  std::size_t outputs_;
  std::vector<Epilogue> epilogue_;        // [blocks]
  std::vector<Block<float>> fp32_;        // [blocks, inputs], or empty
  std::vector<Block<std::int8_t>> int8_;  // the other way round
};

// What a runner's copies share.
struct PackedPolicy {
  Policy policy;
  std::vector<int> groups;
  std::vector<std::vector<PackedLayer>> stages;
  std::vector<float> support;  // padded for policy_kernels::expectations
};

bool is_finite(std::span<const float> values) {
  int others = 0;  // a count vectorises
  for (const float value : values)
    others += std::abs(value) <= std::numeric_limits<float>::max() ? 0 : 1;
  return others == 0;
}

// The value's row less the mean of the actions' rows.
void dueling_shift(const float* value, const float* rows, int actions, std::span<float> shift) {
  const std::size_t atoms = shift.size();
  std::ranges::fill(shift, 0.0F);
  for (int action = 0; action < actions; ++action) {
    for (std::size_t atom = 0; atom < atoms; ++atom) shift[atom] += rows[action * atoms + atom];
  }
  for (std::size_t atom = 0; atom < atoms; ++atom) {
    shift[atom] = value[atom] - shift[atom] / static_cast<float>(actions);
  }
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
  std::shared_ptr<const PackedPolicy> weights;
  std::vector<std::vector<float>> outputs;  // of each stage: before the ReLU, and kBlock longer
  std::vector<Input> live;
  std::vector<float> shift;  // what dueling adds to each row of a branch, padded like the support
  std::vector<float> scores;
};

Result<PolicyRunner> PolicyRunner::create(Policy policy) {
  ML_RETURN_IF_ERROR(check_policy(policy));
  return PolicyRunner(std::move(policy));
}

PolicyRunner::PolicyRunner(Policy policy) : state_(std::make_unique<State>()) {
  auto weights = std::make_shared<PackedPolicy>();
  std::size_t widest = policy.observation_size;
  for (const std::vector<PolicyLayer>& layers : policy.stages) {
    std::vector<PackedLayer>& stage = weights->stages.emplace_back();
    std::size_t outputs = 0;
    for (const PolicyLayer& layer : layers) outputs += stage.emplace_back(layer).outputs();
    state_->outputs.emplace_back(outputs + kBlock);
    widest = std::max(widest, outputs);
  }
  const std::size_t atoms = row_length(policy.head);
  state_->live.resize(widest);
  state_->shift.resize(atoms, 0);
  state_->shift.resize(atoms + kBlock, kMinusInfinity);
  state_->scores.resize(action_rows(policy.head));
  weights->support = policy.head.support;
  weights->support.resize(atoms + kBlock, 0);
  weights->groups = row_groups(policy.head);
  weights->policy = std::move(policy);
  state_->weights = std::move(weights);
}

PolicyRunner::PolicyRunner(const PolicyRunner& other)
    : state_(std::make_unique<State>(*other.state_)) {}
PolicyRunner::PolicyRunner(PolicyRunner&& other) noexcept = default;
PolicyRunner::~PolicyRunner() = default;

PolicyRunner& PolicyRunner::operator=(PolicyRunner other) noexcept {
  state_ = std::move(other.state_);
  return *this;
}

const Policy& PolicyRunner::policy() const { return state_->weights->policy; }

std::span<const float> PolicyRunner::scores(std::span<const float> observation, Regime regime) {
  const auto& [policy, groups, stages, support] = *state_->weights;
  std::vector<float>& shift = state_->shift;
  std::vector<float>& scores = state_->scores;
  assert(std::ssize(observation) == policy.observation_size);

  // A stage applies the ReLU of the one before, by skipping the inputs that are not above 0.
  const float* input = observation.data();
  float floor = kMinusInfinity;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    float* output = state_->outputs[stage].data();
    for (const PackedLayer& layer : stages[stage]) {
      layer.apply(input, floor, state_->live.data(), output);
      output += layer.outputs();
    }
    input = state_->outputs[stage].data();
    floor = 0;
  }

  const std::size_t atoms = row_length(policy.head);
  const PolicyHead& head = policy.head;
  const std::size_t outputs =
      head.exposure ? last_outputs(policy) : (scores.size() + (head.dueling ? 1 : 0)) * atoms;
  const float* const value = input + (head.by_regime ? static_cast<int>(regime) * outputs : 0);
  const float* rows = head.dueling ? value + atoms : value;
  if (!is_finite({value, outputs})) {  // a softmax could hide it
    std::ranges::fill(scores, std::numeric_limits<float>::quiet_NaN());
    return scores;
  }
  if (head.exposure) {
    scores.front() = exposure_score(value, static_cast<int>(outputs));
    return scores;
  }
  float* score = scores.data();
  for (const int actions : groups) {
    if (head.dueling) dueling_shift(value, rows, actions, {shift.data(), atoms});
    if (head.support.empty()) {
      for (int at = 0; at < actions; ++at) score[at] = rows[at] + shift[0];
    } else if (head.tail < 1) {
      for (int at = 0; at < actions; ++at) {
        const auto logit = [&](int atom) { return rows[(at * atoms) + atom] + shift[atom]; };
        score[at] = tail_mean(logit, head.support.data(), static_cast<int>(atoms), head.tail);
      }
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
