#include <algorithm>
#include <numeric>

#include <ml/core/env/detail/sizing.hpp>
#include <ml/core/nn/detail/aten_memory.hpp>

#include "dqn/components.hpp"

namespace ml::dqn {
namespace {

constexpr std::int64_t kFloat = kBytesOf<float>;
constexpr int kMaxJointActions = 1 << 16;  // more than check_spec() allows, and far from overflow

std::int64_t actions_of(const QShape& shape) {
  return std::reduce(shape.branches.begin(), shape.branches.end());
}

// IQN takes each row through the streams once for each level, after its embedding.
PassBytes q_pass_bytes(const QNetwork& network, std::int64_t rows, Precision precision,
                       int points) {
  const QShape& shape = network.shape();
  if (shape.head != Head::kImplicitQuantile) return pass_bytes(network.layers(), rows, precision);
  PassBytes bytes = pass_bytes(network.layers(), rows, precision, shape.trunk.size(), points);
  bytes.kept += rows * points * kFloat * (QNetwork::kCosines + shape.trunk.back());
  return bytes;
}

// The temporaries of QNetwork::scores(): the last layers' outputs, after dueling, joined, and
// weighted.
std::int64_t scoring_bytes(const QNetwork& network, std::int64_t rows, Precision precision,
                           int points) {
  const QShape& shape = network.shape();
  const std::int64_t outputs = rows * kFloat * actions_of(shape) * points;
  const bool is_c51 = shape.head == Head::kCategorical;
  const std::int64_t copies =
      (is_c51 || shape.dueling ? 3 : 2) + (is_c51 && shape.cvar < 1 ? 3 : 0);
  const std::int64_t by_regime = shape.by_regime ? (kRegimes + 3) * outputs : 0;
  return std::max(
      {q_pass_bytes(network, rows, precision, points).peak, copies * outputs, by_regime});
}

// Those of the reference learner.
std::int64_t learning_bytes(const LearnerSetup& setup, std::int64_t rows) {
  const QShape& shape = setup.network.shape();
  const PassBytes pass = q_pass_bytes(setup.network, rows, setup.precision, shape.points);
  const std::int64_t branches = std::ssize(shape.branches);
  const std::int64_t pairs = rows * kFloat * shape.points * setup.target_quantiles;
  // C51 has a share for each pair of atoms, and quantiles a loss for each pair in each branch.
  // Each operation of those expressions leaves a temporary until the expression ends.
  const std::int64_t loss =
      shape.head == Head::kCategorical ? 5 * pairs : 33 * branches * pairs / 4;
  const std::int64_t outputs =
      rows * kFloat * actions_of(shape) * shape.points * (shape.by_regime ? kRegimes + 3 : 3);
  return std::max(scoring_bytes(setup.network, rows, setup.precision, setup.target_quantiles),
                  pass.kept + std::max({loss, outputs, pass.back}));
}

EnvSpec as_learned(EnvSpec spec, const Options& options, int environments) {
  spec.count = environments;
  if (options.branching) return spec;
  int combinations = 1;
  for (const int size : spec.branches) {
    combinations = std::min(combinations * size, kMaxJointActions);
  }
  spec.branches = {combinations};
  return spec;
}

// What ATen takes for a moment, beside the trainer's own buffers.
MemoryEstimate aten_memory(const Components& parts, Device device) {
  constexpr auto kTemporary = MemoryEstimate::Kind::kTemporary;
  const Plan& plan = parts.plan;
  const QNetwork& network = parts.setup.network;
  const int rows = plan.sizes.part_rows();
  const int points = network.shape().points;

  MemoryEstimate estimate;
  if (plan.options.replay == Sampling::kRank) {
    estimate.add("sorting the replay", plan.sizes.replay_capacity * (device.is_cuda() ? 32 : 12),
                 kReplayKey, kTemporary);
  }
  estimate.add(
      "the monitors",
      scoring_bytes(network, rows, Precision::kFp32, points) + (kFloat * network.parameter_size()),
      kBatchKey, kTemporary);
  // Counting those that are not finite takes a product, a flag and that flag as a number for each.
  estimate.add("checking the weights", ((2 * kFloat) + 1) * network.parameter_size(), kWidthsKey,
               kTemporary);
  // The monitors multiply on a stream of their own. Unfused, so do the caller, autograd and a
  // graph.
  int users = 1;
  if (const ExecutionChoice& choice = parts.choice; choice.path != Path::kFused) {
    estimate.add("acting", scoring_bytes(network, plan.spec.count, choice.precision, points),
                 kEnvironmentsKey, kTemporary);
    estimate.add("a batch's activations", learning_bytes(parts.setup, rows), kBatchKey, kTemporary);
    users += choice.path == Path::kGraph ? 3 : 2;
  }
  estimate.add("cuBLAS", workspace_bytes(device, users), "");
  return estimate;
}

}  // namespace

Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task) {
  MemoryEstimate of_aten;
  const auto build = [&](const std::shared_ptr<Environment>& env) -> Status {
    ML_ASSIGN_OR_RETURN(const Components parts, Components::create(*env, options, task.execution));
    of_aten = aten_memory(parts, task.device);
    return ok();
  };
  ML_ASSIGN_OR_RETURN(MemoryEstimate estimate,
                      dry_run_on(as_learned(task.spec, options, environments), task.device,
                                 task.memory, kEnvironmentsKey, build));
  estimate.parts.insert(estimate.parts.end(), of_aten.parts.begin(), of_aten.parts.end());
  return estimate;
}

}  // namespace ml::dqn
