#include "dqn/memory.hpp"

#include <algorithm>
#include <numeric>

#include <ml/core/memory/networks.hpp>
#include <ml/core/nn/fused_network.hpp>
#include <ml/core/tensor/draws.hpp>
#include <ml/core/training/path.hpp>

#include "dqn/learner/learner.hpp"
#include "dqn/plan.hpp"

namespace ml::dqn {
namespace {

using Kind = MemoryEstimate::Kind;

constexpr std::int64_t kFloat = kBytesOf<float>;
constexpr int kMaxJointActions = 1 << 16;  // more than check_spec() allows, and far from overflow

// The temporaries of the ATen code in QNetwork and the reference learner.
class Temporaries {
 public:
  Temporaries(const QNetwork& network, int target_points)
      : network_(network), shape_(network.shape()), target_points_(target_points) {}

  // Of QNetwork::scores(): the last layers' outputs, after dueling, joined, and weighted.
  std::int64_t scoring(std::int64_t rows, Precision precision, int points) const {
    const std::int64_t outputs = rows * kFloat * actions() * points;
    const bool is_c51 = shape_.head == Head::kCategorical;
    const std::int64_t copies =
        (is_c51 || shape_.dueling ? 3 : 2) + (is_c51 && shape_.cvar < 1 ? 3 : 0);
    const std::int64_t by_regime = shape_.by_regime ? (kRegimes + 3) * outputs : 0;
    return std::max({passes(rows, precision, points).peak, copies * outputs, by_regime});
  }

  std::int64_t learning(std::int64_t rows, Precision precision) const {
    const PassBytes pass = passes(rows, precision, shape_.points);
    const std::int64_t branches = std::ssize(shape_.branches);
    const std::int64_t pairs = rows * kFloat * shape_.points * target_points_;
    // C51 has a share for each pair of atoms, and quantiles a loss for each pair in each branch.
    // Each operation of those expressions leaves a temporary until the expression ends.
    const std::int64_t loss =
        shape_.head == Head::kCategorical ? 5 * pairs : 33 * branches * pairs / 4;
    const std::int64_t outputs =
        rows * kFloat * actions() * shape_.points * (shape_.by_regime ? kRegimes + 3 : 3);
    return std::max(scoring(rows, precision, target_points_),
                    pass.kept + std::max({loss, outputs, pass.back}));
  }

 private:
  std::int64_t actions() const {
    return std::reduce(shape_.branches.begin(), shape_.branches.end());
  }

  // IQN takes each row through the streams once for each level, after its embedding.
  PassBytes passes(std::int64_t rows, Precision precision, int points) const {
    if (shape_.head != Head::kImplicitQuantile) {
      return pass_bytes(network_.layers(), rows, precision);
    }
    PassBytes bytes = pass_bytes(network_.layers(), rows, precision, shape_.trunk.size(), points);
    bytes.kept += rows * points * kFloat * (QNetwork::kCosines + shape_.trunk.back());
    return bytes;
  }

  const QNetwork& network_;
  const QShape& shape_;
  int target_points_;
};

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

}  // namespace

Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task) {
  const EnvSpec spec = as_learned(task.spec, options, environments);
  ML_ASSIGN_OR_RETURN(const Plan plan, Plan::create(spec, options, task.execution));
  ML_ASSIGN_OR_RETURN(const QNetwork network, QNetwork::create(plan.shape()));
  ML_ASSIGN_OR_RETURN(const ExecutionChoice choice,
                      choose_execution(task.execution, task.device, fused_obstacle(network)));
  const Network& layers = network.layers();
  const int rows = plan.sizes.part_rows();
  const int points = network.shape().points;

  MemoryEstimate estimate;
  estimate.add("the replay", Replay::bytes_for(spec, plan.replay()), kReplayKey, Kind::kSaved);
  estimate.add("the weights, their target and the optimizer",
               network.parameter_size() * (Adam::kBytesPerParameter + kFloat),
               "dqn.trunk or dqn.stream_width", Kind::kSaved);
  estimate.add("the noise",
               Draws::kBytesEach * (1 + (kPasses * plan.batches())) * layers.noise_size(),
               "dqn.updates", Kind::kSaved);
  estimate.add("the environments",
               EnvBuffers::bytes_for(spec) + task.memory.of_environments(environments) +
                   (std::int64_t{24} * environments),
               kEnvironmentsKey, Kind::kSaved);
  if (options.replay == Sampling::kRank) {
    estimate.add("sorting the replay",
                 plan.sizes.replay_capacity * (task.device.is_cuda() ? 32 : 12), kReplayKey,
                 Kind::kTemporary);
  }

  const Temporaries temporaries(network, options.target_quantiles.value_or(points));
  estimate.add(
      "the monitors",
      temporaries.scoring(rows, Precision::kFp32, points) + (kFloat * network.parameter_size()),
      kBatchKey, Kind::kTemporary);
  // Counting those that are not finite takes a product, a flag and that flag as a number for each.
  estimate.add("checking the weights", ((2 * kFloat) + 1) * network.parameter_size(),
               "dqn.trunk or dqn.stream_width", Kind::kTemporary);
  const bool is_fused = choice.path == Path::kFused;
  const int passes = (options.double_q ? kPasses : kChoose) +
                     (can_act_along(plan.sizes, plan.spec, task.device) ? 1 : 0);
  const auto fused = [&](FusedNetwork::Shape shape) {
    shape.takes_fp16_output = fits_in_warps(network.shape());
    return FusedNetwork::bytes_for(layers, shape, choice.precision, task.device);
  };
  const Kind kind = is_fused ? Kind::kFixed : Kind::kTemporary;
  estimate.add("acting",
               is_fused ? fused({.rows = environments})
                        : temporaries.scoring(environments, choice.precision, points),
               kEnvironmentsKey, kind);
  estimate.add("a batch's activations",
               is_fused ? fused({.rows = rows, .passes = passes, .differentiable = true})
                        : temporaries.learning(rows, choice.precision),
               kBatchKey, kind);
  // The monitors multiply on a stream of their own. Unfused, so do the caller, autograd and a
  // graph.
  const int users = 1 + (is_fused ? 0 : 2) + (choice.path == Path::kGraph ? 1 : 0);
  estimate.add("cuBLAS", workspace_bytes(task.device, users), "");
  return estimate;
}

}  // namespace ml::dqn
