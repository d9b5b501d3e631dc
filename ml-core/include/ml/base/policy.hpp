#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <ml/base/market/data/regime.hpp>
#include <ml/base/status.hpp>
#include <ml/base/storage/checkpoint.hpp>

namespace ml {

// output = weight * input[input_offset, input_offset + inputs) + bias
struct PolicyLayer {
  int input_offset = 0;
  int inputs = 0;
  std::vector<float> weight;  // [outputs, inputs]
  std::vector<float> bias;    // [outputs]

  // Empty, or [outputs] for a layer in int8: each weight is then from -127 to 127 whole steps.
  std::vector<float> step;
};

// How a score that is an exposure is traded.
struct ExposureRule {
  // A position within this of the output is kept, and any other goes to the band's nearer edge.
  float band = 0;
  // The output is for a bar of this volatility, and is scaled down in proportion where that is
  // higher, unless sizing.target_volatility does so. 0 leaves it as it is.
  float volatility = 0;
};

// How the last stage's outputs become a score for each action.
//
// The outputs are rows of equal length: with `dueling` one for the value, then one for each action,
// branch after branch. Dueling adds the value's row to each action's and takes away the mean of its
// branch. Without a support a row is one number, the score. With one it holds a logit for each
// atom, and the score is the mean of the lowest share `tail` of that distribution.
//
// With an exposure rule `branches` is {1}, and its one score is an exposure. The outputs are then a
// sum, the log of a scale, and any number of pairs of a value and a gate, and the score is
//   exp(log_scale) * (sum + value_1 * tanh(gate_1) + value_2 * tanh(gate_2) + ...)
struct PolicyHead {
  std::vector<int> branches;  // the number of actions in each
  bool dueling = true;
  std::vector<float> support;  // rising
  float tail = 1;
  bool joint = false;  // one row for each combination of actions; the last branch counts fastest
  bool by_regime = false;  // all the rows once for each Regime, in its order
  std::optional<ExposureRule> exposure;
};

// A trained agent as plain data, without noise. Each stage's layers read the stage before (the
// first reads the observation), and their outputs are joined. ReLU follows every stage but the
// last.
struct Policy {
  int observation_size = 0;
  std::vector<std::vector<PolicyLayer>> stages;
  PolicyHead head;
};

// Checks that the shapes fit together and that every weight is finite.
Status check_policy(const Policy& policy);

// Rounds the weights to int8, with a step for each output that makes its largest weight 127.
Policy quantized(Policy policy);

// The tensors are "S.L.weight", "S.L.bias" and in int8 "S.L.step" for layer L of stage S, and
// "support", and "exposure_rule" where there is one.
Checkpoint to_checkpoint(const Policy& policy);
Result<Policy> policy_in(const Checkpoint& checkpoint);
Result<std::vector<Policy>> policies_in(const Checkpoint& checkpoint);  // one for each member
inline bool holds_policy(const Checkpoint& checkpoint) {
  return checkpoint.metadata.contains("policy.version");
}

// Runs a Policy with sums in fp32, one observation at a time, without allocating. One for each
// thread: copies share the weights.
class PolicyRunner {
 public:
  static Result<PolicyRunner> create(Policy policy);

  PolicyRunner(const PolicyRunner& other);
  PolicyRunner(PolicyRunner&& other) noexcept;
  PolicyRunner& operator=(PolicyRunner other) noexcept;
  ~PolicyRunner();

  const Policy& policy() const;

  // A score for each of the head's action rows, valid until the next call. The observation
  // must be `observation_size` finite numbers.
  std::span<const float> scores(std::span<const float> observation, Regime regime = {});

  // Writes each branch's best action among those whose `mask` entry is not 0. Ties go to the first.
  // `mask` has an entry for each action, branch after branch. A branch that allows nothing gets
  // action 0.
  void act(std::span<const float> observation, std::span<const std::uint8_t> mask,
           std::span<int> action, Regime regime = {});

 private:
  struct State;
  explicit PolicyRunner(Policy policy);

  std::unique_ptr<State> state_;
};

}  // namespace ml
