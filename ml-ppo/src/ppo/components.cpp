#include "ppo/components.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <ml/core/env/detail/sizing.hpp>
#include <ml/core/nn/detail/aten_memory.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

namespace ml::ppo {

Result<MinibatchSplit> minibatch_split(const Options& options, int environments) {
  constexpr std::int64_t kMaxParts = 8192;  // in an iteration, which is one graph
  constexpr std::int64_t kMaxPartRows = 1 << 18;
  const std::int64_t rollout_rows = std::int64_t{options.horizon} * environments;
  const std::int64_t minibatch = rollout_rows / options.minibatches;
  const int count = options.accumulation.value_or(
      static_cast<int>(std::max<std::int64_t>(ceil_div(minibatch, kMaxPartRows), 1)));
  const std::int64_t rows = minibatch / count;
  if (rows * count < 2 || rows > kMaxPartRows) {
    return error(ErrorKind::kConfiguration,
                 "ppo.minibatches and ppo.accumulation clash with ppo.horizon: they cut ",
                 rollout_rows, " rows into parts of ", rows,
                 ", but a minibatch needs 2 and a part takes at most ", kMaxPartRows);
  }
  const std::int64_t in_iteration = std::int64_t{options.epochs} * options.minibatches * count;
  if (in_iteration > kMaxParts) {
    return error(ErrorKind::kConfiguration,
                 "ppo.epochs times ppo.minibatches times ppo.accumulation is ", in_iteration,
                 ", and the limit is ", kMaxParts);
  }
  return MinibatchSplit{count, static_cast<int>(rows)};
}

Result<Components> Components::create(const std::shared_ptr<Environment>& env, ActorCritic model,
                                      const Options& options, const Execution& execution) {
  const EnvSpec& spec = env->spec();
  ML_ASSIGN_OR_RETURN(const MinibatchSplit split, minibatch_split(options, spec.count));
  const std::int64_t rollout_rows = std::int64_t{options.horizon} * spec.count;
  const std::int64_t updates =
      ceil_div(execution.planned_steps, rollout_rows) * options.epochs * options.minibatches;
  ML_ASSIGN_OR_RETURN(const Adam adam,
                      Adam::create(model.parameters, adam_options(options.optimizer, updates,
                                                                  model.choice.precision)));

  charge_to("the rollout", kEnvironmentsKey);
  // The deviation of a discounted sum of independent rewards.
  const float usual_return = spec.typical_reward / std::sqrt(1 - (options.gamma * options.gamma));
  ML_ASSIGN_OR_RETURN(
      const Rollout rollout,
      Rollout::create(env, {.horizon = options.horizon,
                            .gamma = options.gamma,
                            .lambda = options.lambda,
                            .reward_scale = options.reward_scale.value_or(1 / usual_return),
                            .seed = execution.seed,
                            .shuffles_states = model.choice.kernels != Kernels::kPerceptron}));

  LearnerSetup setup{.spec = spec,
                     .objective = {options.clip, options.value_clip.value_or(INFINITY),
                                   options.value_weight, options.entropy_weight},
                     .rows = split.rows,
                     .accumulation = split.count,
                     .gradients = adam.gradients(),
                     .loss_scale = adam.loss_scale()};
  const Device device = buffer_device(setup.loss_scale);
  setup.statistics = make_buffer({split.count, setup.blocks(), kStatistics}, at::kFloat, device);
  const at::Tensor totals = make_buffer({kStatistics + 1}, at::kDouble, device);
  std::unique_ptr<Learner> learner = model.make_learner(setup);
  return Components{std::move(model), rollout, adam, setup, std::move(learner), totals};
}

Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task) {
  using Kind = MemoryEstimate::Kind;
  EnvSpec spec = task.spec;
  spec.count = environments;
  ML_RETURN_IF_ERROR(check_spec(spec));
  ExecutionChoice choice;
  const auto build = [&](const std::shared_ptr<Environment>& env) -> Status {
    charge_to("the weights and the optimizer", "ppo.trunk", Kind::kSaved);
    ML_ASSIGN_OR_RETURN(ActorCritic model, built_in_model(*env, options, task.execution));
    choice = model.choice;
    return Components::create(env, std::move(model), options, task.execution).status();
  };
  ML_ASSIGN_OR_RETURN(MemoryEstimate estimate,
                      dry_run_on(spec, task.device, task.memory, kEnvironmentsKey, build));
  if (choice.path == Path::kFused) return estimate;

  // What ATen and autograd take for a moment.
  ML_ASSIGN_OR_RETURN(const Network network, network_for(spec, options));
  ML_ASSIGN_OR_RETURN(const MinibatchSplit split, minibatch_split(options, environments));
  const int acting_rows = Rollout::actor_rows(environments, task.device);
  estimate.add("acting", pass_bytes(network, acting_rows, choice.precision).peak, kEnvironmentsKey,
               Kind::kTemporary);
  const PassBytes pass = pass_bytes(network, split.rows, choice.precision);
  // The loss keeps a few numbers for each action, and for each row.
  const std::int64_t loss = split.rows * kBytesOf<float> * ((4 * spec.actions()) + 24);
  estimate.add("a minibatch's activations", pass.kept + std::max(pass.back, loss), kMinibatchKey,
               Kind::kTemporary);
  estimate.add("cuBLAS", workspace_bytes(task.device, /*users=*/2), "");
  return estimate;
}

}  // namespace ml::ppo
