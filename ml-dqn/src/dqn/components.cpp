#include "dqn/components.hpp"

#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/training/path.hpp>

namespace ml::dqn {

namespace {

// Under a weak signal two positions' values differ by a few thousandths, which bf16 rounds away.
Execution with_precision_for(const EnvSpec& spec, Device device, Execution execution) {
  if (execution.precision == Precision::kAuto && spec.is_exogenous && device.is_cuda())
    execution.precision = Precision::kFp16;
  return execution;
}

}  // namespace

Result<Components> Components::create(const Environment& env, const Options& options,
                                      const Execution& execution, std::optional<Acting> acting) {
  constexpr auto kSaved = MemoryEstimate::Kind::kSaved;
  const Device device = env.device();
  ML_ASSIGN_OR_RETURN(const Plan plan, Plan::create(env.spec(), options, execution));
  ML_ASSIGN_OR_RETURN(const QNetwork network, QNetwork::create(plan.shape()));
  ML_ASSIGN_OR_RETURN(const ExecutionChoice choice,
                      choose_execution(with_precision_for(plan.spec, device, execution), device,
                                       fused_obstacle(network), {&network.layers()}));
  const Acting when = acting.value_or(fastest_acting(plan, choice.path, device));
  const EpsilonGreedy exploration(env, plan.epsilon(), plan.seed);
  const Accumulator rewards(env.buffers().earned);

  charge_to("the replay", kReplayKey, kSaved);
  ML_ASSIGN_OR_RETURN(const Replay replay, Replay::create(plan.spec, plan.replay(), device));
  const at::Tensor errors = make_buffer({plan.sizes.part_rows()}, at::kFloat, device);
  const Accumulator losses(errors);

  charge_to("the weights, their target and the optimizer", kWidthsKey, kSaved);
  const at::Tensor online = make_buffer({network.parameter_size()}, at::kFloat, device);
  const at::Tensor target = make_buffer(online.sizes(), at::kFloat, device);
  ML_ASSIGN_OR_RETURN(const Adam adam,
                      Adam::create({online}, plan.adam(choice.precision), {target}));

  charge_to("the noise", "dqn.updates", kSaved);
  const RandomBuffer noise({1 + (kPasses * plan.batches()), network.layers().noise_size()},
                           Distribution::kSignedRoot, Random(plan.seed, Stream::kNoise), device);
  const LearnerSetup setup{
      .network = network,
      .target_kind = options.target,
      .double_q = options.double_q,
      .huber_delta = plan.huber_delta(),
      .target_quantiles = options.target_quantiles.value_or(network.shape().points),
      .levels = Random(plan.seed, Stream::kQuantiles),
      .precision = choice.precision,
      .kernels = choice.kernels,
      .accumulation = plan.sizes.accumulation,
      .online = online,
      .target = target,
      .gradient = adam.gradients().front(),
      .loss_scale = adam.loss_scale(),
      .errors = errors,
      .env = env.buffers(),
      .batch = replay.batch(),
      .acting_noise = when == Acting::kInBatches ? noise.values()[0] : at::Tensor()};
  const auto make_learner =
      choice.path == Path::kFused ? make_fused_learner : make_reference_learner;
  return Components{plan,  choice, when,  exploration,         replay,
                    adam,  noise,  setup, make_learner(setup), rewards,
                    losses};
}

}  // namespace ml::dqn
