#include <ml/dqn/trainer.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/training/path.hpp>

#include "dqn/collector/collector.hpp"
#include "dqn/learner/learner.hpp"
#include "dqn/limits.hpp"
#include "dqn/model.hpp"
#include "dqn/sizes.hpp"

namespace ml::dqn {
namespace {

// In the order of Regime: ranging, trending, volatile.
constexpr std::array<float, kRegimes> kRegimeWeights = {0.8F, 1.2F, 0.6F};

// The options with every size settled, and the schedules' lengths worked out.
struct Plan {
  Options options;
  Sizes sizes;
  QShape shape;
  std::uint64_t seed;
  int environments;
  std::int64_t iterations;         // planned; 0 where that is unknown
  std::int64_t warmup_iterations;  // that only collect

  int batches() const { return sizes.updates * options.accumulation; }
  std::int64_t learning_iterations() const {
    return std::max<std::int64_t>(iterations - warmup_iterations, 0);
  }

  Schedule epsilon() const { return {options.epsilon, options.final_epsilon, iterations}; }

  ReplayOptions replay() const {
    return {
        .capacity = sizes.replay_capacity,
        .batch = sizes.batch,
        .n_step = options.n_step,
        .gamma = options.gamma,
        .alpha = options.replay == Sampling::kUniform ? 0 : options.priority_alpha,
        .beta = {options.priority_beta, options.final_priority_beta,
                 learning_iterations() * batches()},
        .regime_weights = options.regime_weights ? kRegimeWeights : ReplayOptions{}.regime_weights,
        .seed = seed};
  }

  AdamOptions adam(Precision precision) const {
    return {
        .learning_rate = {options.learning_rate, options.learning_rate * options.final_rate_share,
                          learning_iterations() * sizes.updates, options.rate_decay},
        .weight_decay = options.weight_decay,
        .max_gradient_norm = options.max_gradient_norm,
        .scale_loss = precision == Precision::kFp16,
        .average_rate = options.target_rate};
  }
};

Result<Plan> make_plan(const EnvSpec& spec, const Options& options, const Execution& execution) {
  ML_RETURN_IF_ERROR(validate(options));
  if (spec.count < 1 || spec.count > kMaxRows) {
    return error(ErrorKind::kConfiguration, "DQN takes from 1 to ", kMaxRows, " environments, not ",
                 spec.count);
  }
  const std::int64_t count = spec.count;
  Plan plan{.options = options,
            .sizes = sizes_for(options, spec.count),
            .shape = {.observation_size = spec.observation_size,
                      .branches = spec.branches,
                      .trunk = options.trunk,
                      .stream_width = options.stream_width,
                      .atoms = options.atoms,
                      .value_range = value_range_for(options, spec.typical_reward)},
            .seed = execution.seed,
            .environments = spec.count,
            .iterations = ceil_div(execution.planned_steps, count),
            .warmup_iterations =
                std::max<std::int64_t>(ceil_div(options.warmup_steps, count), options.n_step) - 1};
  if (plan.batches() > kMaxBatches) {
    return error(ErrorKind::kConfiguration, "dqn.updates times dqn.accumulation is ",
                 plan.batches(), ", and the limit is ", kMaxBatches);
  }
  return plan;
}

}  // namespace

// Holds the trainer's state at a fixed address, to which the captured step refers.
class Trainer::Loop {
 public:
  Loop(const Plan& plan, ExecutionChoice choice, std::shared_ptr<Environment> env, Replay replay,
       Adam adam, LearnerSetup setup)
      : plan_(plan),
        choice_(std::move(choice)),
        device_(env->device()),
        setup_(std::move(setup)),
        replay_(std::move(replay)),
        adam_(std::move(adam)),
        collector_(std::move(env), plan.epsilon(), plan.seed),
        noise_({1 + (kPasses * plan.batches()), setup_.network.noise_size()},
               Random(plan.seed, Stream::kNoise), device_),
        learner_(choice_.path == Path::kFused ? make_fused_learner(setup_)
                                              : make_reference_learner(setup_)),
        losses_(setup_.errors),
        iterate_([this] {
          collect();
          learn();
        }) {
    if (choice_.path != Path::kReference) iterate_ = captured(device_, std::move(iterate_));
  }

  Result<Metrics> train(std::int64_t iterations) {
    std::int64_t learned = 0;
    for (const std::int64_t end = done_ + iterations; done_ < end; ++done_) {
      if (done_ < plan_.warmup_iterations) {
        collect();
      } else {
        iterate_();
        ++learned;
      }
    }
    return read_metrics(iterations, learned);
  }

  const Plan& plan() const { return plan_; }
  const ExecutionChoice& choice() const { return choice_; }
  std::int64_t steps() const { return done_ * plan_.environments; }
  Checkpoint checkpoint() const {
    return to_checkpoint(plan_.shape, setup_.network, setup_.online, steps());
  }

 private:
  // One draw holds all of an iteration's noise: a row to act with, then three for each batch.
  void collect() {
    noise_.redraw();
    learner_->act(noise_.values()[0]);
    collector_.step(replay_);
  }

  void learn() {
    const int accumulation = plan_.options.accumulation;
    replay_.sample();
    for (int batch = 0; batch < plan_.batches(); ++batch) {
      learner_->measure(noise_.values().narrow(0, 1 + (kPasses * batch), kPasses));
      const auto descend = [&] {
        learner_->differentiate(/*accumulate=*/batch % accumulation > 0);
        if ((batch + 1) % accumulation == 0) adam_.step();
      };
      const auto prepare_next = [&] {
        replay_.reprioritize(setup_.errors);
        if (batch + 1 < plan_.batches()) replay_.sample();
        losses_.add();
      };
      concurrently(device_, descend, prepare_next);
    }
  }

  Result<Metrics> read_metrics(std::int64_t iterations, std::int64_t learned) {
    const AdamReport now = adam_.report();
    const AdamReport before = std::exchange(reported_, now);
    Metrics metrics{{"updates", now.updates}, {"skipped_updates", now.skipped}};
    if (iterations > 0)
      metrics["reward"] = collector_.rewards().take() / static_cast<double>(iterations);
    if (learned > 0)
      metrics["loss"] = losses_.take() / static_cast<double>(learned * plan_.batches());
    if (now.updates > before.updates) {
      metrics["gradient_norm"] = (now.gradient_norm_sum - before.gradient_norm_sum) /
                                 static_cast<double>(now.updates - before.updates);
      metrics["learning_rate"] = now.learning_rate;
    }
    for (const auto& [name, value] : metrics) {
      if (std::isfinite(value)) continue;
      return error(ErrorKind::kNumerical, "the ", name, " is not finite by step ", steps(),
                   "; check the observations and rewards, or lower dqn.learning_rate");
    }
    return metrics;
  }

  Plan plan_;
  ExecutionChoice choice_;
  Device device_;
  LearnerSetup setup_;
  Replay replay_;
  Adam adam_;
  Collector collector_;
  Noise noise_;
  std::unique_ptr<Learner> learner_;
  Tally losses_;
  Step iterate_;
  std::int64_t done_ = 0;
  AdamReport reported_;
};

Result<Trainer> Trainer::create(std::shared_ptr<Environment> env, const Options& options,
                                const Execution& execution) {
  if (env == nullptr) return error(ErrorKind::kConfiguration, "the trainer needs an environment");
  return guarded([&]() -> Result<Trainer> {
    const Device device = env->device();
    ML_ASSIGN_OR_RETURN(const Plan plan, make_plan(env->spec(), options, execution));
    ML_ASSIGN_OR_RETURN(Network network, make_q_network(plan.shape, options.scale_trunk_gradient));
    ML_ASSIGN_OR_RETURN(ExecutionChoice choice,
                        choose_execution(execution, device, fused_obstacle(plan.shape, network)));
    ML_ASSIGN_OR_RETURN(Replay replay, Replay::create(env->spec(), plan.replay(), device));

    const at::Tensor online =
        network.initialize(Random(plan.seed, Stream::kInitialization)).to(device);
    const at::Tensor target = online.clone();
    ML_ASSIGN_OR_RETURN(Adam adam, Adam::create({online}, plan.adam(choice.precision), {target}));
    LearnerSetup setup{.shape = plan.shape,
                       .network = std::move(network),
                       .target_kind = options.target,
                       .precision = choice.precision,
                       .accumulation = options.accumulation,
                       .online = online,
                       .target = target,
                       .gradient = adam.gradients().front(),
                       .loss_scale = adam.loss_scale(),
                       .errors = at::zeros({plan.sizes.batch}, online.options()),
                       .env = env->buffers(),
                       .batch = replay.batch()};
    return Trainer(std::make_unique<Loop>(plan, std::move(choice), std::move(env),
                                          std::move(replay), std::move(adam), std::move(setup)));
  });
}

Trainer::Trainer(std::unique_ptr<Loop> loop) : loop_(std::move(loop)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Result<Metrics> Trainer::train(std::int64_t iterations) {
  return guarded([&] { return loop_->train(iterations); });
}

std::int64_t Trainer::steps() const { return loop_->steps(); }
std::int64_t Trainer::steps_per_iteration() const { return loop_->plan().environments; }
const ExecutionChoice& Trainer::execution() const { return loop_->choice(); }

Result<Checkpoint> Trainer::checkpoint() const {
  return guarded([&]() -> Result<Checkpoint> { return loop_->checkpoint(); });
}

}  // namespace ml::dqn
