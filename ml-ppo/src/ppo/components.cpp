#include "ppo/components.hpp"

#include <cmath>
#include <utility>

#include <ml/core/tensor/detail/buffers.hpp>

#include "ppo/shapes.hpp"

namespace ml::ppo {

Result<Components> Components::create(const std::shared_ptr<Environment>& env, ActorCritic model,
                                      const Options& options, const Execution& execution) {
  const EnvSpec& spec = env->spec();
  ML_ASSIGN_OR_RETURN(const Parts parts, parts_of(options, spec.count));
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
                     .rows = parts.rows,
                     .accumulation = parts.count,
                     .gradients = adam.gradients(),
                     .loss_scale = adam.loss_scale()};
  const Device device = buffer_device(setup.loss_scale);
  setup.statistics = make_buffer({parts.count, setup.blocks(), kStatistics}, at::kFloat, device);
  const at::Tensor totals = make_buffer({kStatistics + 1}, at::kDouble, device);
  std::unique_ptr<Learner> learner = model.make_learner(setup);
  return Components{std::move(model), rollout, adam, setup, std::move(learner), totals};
}

}  // namespace ml::ppo
