#include "dqn/plan.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <tuple>

#include <ml/base/options.hpp>

#include "dqn/learner/limits.hpp"

namespace ml::dqn {
namespace {

// In the order of Regime: ranging, trending, volatile.
constexpr std::array<float, kRegimes> kRegimeWeights = {0.8F, 1.2F, 0.6F};

Status clash(std::string_view one, std::string_view other, std::string_view reason) {
  return error(ErrorKind::kConfiguration, one, " clashes with ", other, ": ", reason);
}

int points_of(const Options& options) {
  if (options.head == Head::kScalar) return 1;
  if (options.head == Head::kCategorical) return options.atoms.value_or(51);
  return options.quantiles.value_or(options.head == Head::kQuantile ? 16 : 8);
}

std::int64_t learning_iterations(const Plan& plan) {
  return std::max<std::int64_t>(plan.iterations - plan.warmup_iterations, 0);
}

}  // namespace

Sizes sizes_for(const Options& options, int environments) {
  const int batch = options.batch.value_or(std::clamp(environments / 8, 256, 1024));
  const int accumulation = options.accumulation.value_or(1);
  return {.batch = batch,
          .accumulation = accumulation,
          .updates = options.updates.value_or(
              std::clamp(environments / batch, 1, kMaxBatches / accumulation)),
          .replay_capacity = options.replay_capacity.value_or(
              std::max<std::int64_t>(std::int64_t{128} * environments, 1 << 18))};
}

Result<Options> resolve_options(Options options, const EnvSpec& spec) {
  ML_RETURN_IF_ERROR(validate(options));
  if (options.head == Head::kAuto) {
    // Where the mean is a tiny part of a reward's distribution, the shape takes all the learning.
    const bool needs_only_mean = spec.is_exogenous && !options.quantiles && options.cvar == 1;
    options.head = needs_only_mean ? Head::kScalar : Head::kQuantile;
    if (options.atoms || options.value_range) options.head = Head::kCategorical;
  }
  const bool is_c51 = options.head == Head::kCategorical;
  const bool has_quantiles = !is_c51 && options.head != Head::kScalar;
  const std::initializer_list<std::tuple<const char*, bool, const char*>> misplaced = {
      {"dqn.atoms", options.atoms && !is_c51, "c51"},
      {"dqn.value_range", options.value_range && !is_c51, "c51"},
      {"dqn.quantiles", options.quantiles && !has_quantiles, "qr and iqn"},
      {"dqn.target_quantiles", options.target_quantiles && options.head != Head::kImplicitQuantile,
       "iqn"},
      {"dqn.huber_delta", options.huber_delta && is_c51, "scalar, qr and iqn"},
      {"dqn.cvar", options.cvar < 1 && options.head == Head::kScalar, "c51, qr and iqn"}};
  for (const auto& [key, is_misplaced, heads] : misplaced) {
    if (is_misplaced) return clash(key, "dqn.head", concat("it is only for ", heads));
  }
  if (options.cvar < 1 && options.head == Head::kQuantile && points_of(options) == 1) {
    return clash("dqn.cvar", "dqn.quantiles=1", "one quantile has no worst share");
  }
  if (!options.noisy && options.epsilon == 0 && options.final_epsilon == 0) {
    return clash("dqn.noisy=false", "dqn.epsilon=0", "nothing would explore");
  }
  return options;
}

Result<Plan> Plan::create(const EnvSpec& spec, const Options& asked, const Execution& execution) {
  ML_ASSIGN_OR_RETURN(const Options options, resolve_options(asked, spec));
  ML_RETURN_IF_ERROR(check_spec(spec));
  if (options.regime_heads && !spec.has_regimes) {
    return clash("dqn.regime_heads", "env.name", "this environment has no regimes");
  }
  const std::int64_t count = spec.count;
  Plan plan{.options = options,
            .spec = spec,
            .sizes = sizes_for(options, spec.count),
            .seed = execution.seed,
            .iterations = ceil_div(execution.planned_steps, count),
            .warmup_iterations =
                std::max<std::int64_t>(ceil_div(options.warmup_steps, count), options.n_step)};
  if (plan.batches() > kMaxBatches) {
    return error(ErrorKind::kConfiguration, "dqn.updates times dqn.accumulation is ",
                 plan.batches(), ", and the limit is ", kMaxBatches);
  }
  return plan;
}

// Where no action leads to other states, random ones cost nothing, and each is then learned from as
// many bars as the best. With further branches they would teach those that no order should fill.
Schedule Plan::epsilon() const {
  return {options.epsilon.value_or(spec.is_exogenous ? 1 : 0.3F),
          options.final_epsilon.value_or(spec.is_exogenous ? 1 : 0.05F), iterations};
}

// The large returns are those that say how risky a position is.
float Plan::huber_delta() const {
  const bool is_wide = spec.is_exogenous && options.head == Head::kScalar;
  return options.huber_delta.value_or((is_wide ? 4.0F : 1.0F) * spec.typical_reward);
}

QShape Plan::shape() const {
  // Room for four deviations of a sum of independent rewards, and for the same reward at every
  // step.
  const float gamma = options.gamma;
  const float rewards = std::max(4 / std::sqrt(1 - (gamma * gamma)), 1 / (1 - gamma));
  return {.observation_size = spec.observation_size,
          .branches = spec.branches,
          .trunk = options.trunk,
          .stream_width = options.stream_width,
          .points = points_of(options),
          .value_range = options.value_range.value_or(spec.typical_reward * rewards),
          .head = options.head,
          .cvar = options.cvar,
          .dueling = options.dueling,
          .noisy = options.noisy,
          .by_regime = options.regime_heads,
          .scale_trunk_gradient = options.scale_trunk_gradient};
}

ReplayOptions Plan::replay() const {
  const bool weighs_regimes = options.regime_weights && spec.has_regimes;
  return {.capacity = sizes.replay_capacity,
          .batch = sizes.part_rows(),
          .n_step = options.n_step,
          .gamma = options.gamma,
          .alpha = options.replay == Sampling::kUniform ? 0 : options.priority_alpha,
          .by_rank = options.replay == Sampling::kRank,
          .beta = {options.priority_beta, options.final_priority_beta,
                   learning_iterations(*this) * batches()},
          .regime_weights = weighs_regimes ? kRegimeWeights : ReplayOptions{}.regime_weights,
          .seed = seed};
}

AdamOptions Plan::adam(Precision precision) const {
  AdamOptions settled =
      adam_options(options.optimizer, learning_iterations(*this) * sizes.updates, precision);
  settled.average_rate = options.target_rate;
  return settled;
}

}  // namespace ml::dqn
