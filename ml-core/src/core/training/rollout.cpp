#include <ml/core/training/rollout.hpp>

#include <algorithm>
#include <array>
#include <utility>

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

#include "core/training/kernels.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMaxRows = 1 << 26;

constexpr std::array kColumns = {
    &Experience::state, &Experience::mask,      &Experience::action, &Experience::log_probability,
    &Experience::value, &Experience::advantage, &Experience::target};

Experience allocate(const EnvSpec& spec, std::int64_t rows, Device device, bool has_states = true) {
  const auto numbers = [&] { return make_buffer({rows}, at::kFloat, device); };
  return {.state = make_buffer({has_states ? rows : 0, spec.observation_size}, at::kFloat, device),
          .mask = make_buffer({rows, spec.actions()}, at::kByte, device, /*value=*/1),
          .action = make_buffer({rows, std::ssize(spec.branches)}, at::kInt, device),
          .log_probability = numbers(),
          .value = numbers(),
          .advantage = numbers(),
          .target = numbers()};
}

}  // namespace

Experience Experience::narrow(std::int64_t first, std::int64_t rows) const {
  Experience part;
  for (const auto column : kColumns) part.*column = (this->*column).narrow(0, first, rows);
  if (!state_row.defined()) return part;
  part.state = state;
  part.state_row = state_row.narrow(0, first, rows);
  return part;
}

Result<Rollout> Rollout::create(const std::shared_ptr<Environment>& env,
                                const RolloutOptions& options) {
  const EnvSpec& spec = env->spec();
  ML_RETURN_IF_ERROR(check_spec(spec));
  const std::int64_t rows = std::int64_t{options.horizon} * spec.count;
  if (rows < 1 || rows > kMaxRows) {
    return error(ErrorKind::kConfiguration, "a horizon of ", options.horizon, " in ", spec.count,
                 " environments is ", rows, " rows, and a rollout takes from 1 to ", kMaxRows);
  }
  return guarded([&]() -> Result<Rollout> {
    const auto build = [&] { return Rollout(env, options); };
    ML_RETURN_IF_ERROR(
        check_room(env->device(), build, "the rollout", "the horizon or the environments"));
    env->reset();
    return build();
  });
}

Rollout::Rollout(std::shared_ptr<Environment> env, const RolloutOptions& options)
    : env_(std::move(env)),
      options_(options),
      experience_(allocate(env_->spec(), std::int64_t{options.horizon} * env_->spec().count,
                           env_->device())),
      shuffled_(allocate(env_->spec(), experience_.value.numel(), env_->device(),
                         options.shuffles_states)),
      outcomes_(allocate_structs<Outcome>(experience_.value.numel(), env_->device())),
      branch_starts_(make_buffer(at::tensor(env_->spec().branch_starts()), env_->device())),
      steps_(make_buffer({env_->spec().count}, at::kLong, env_->device())),
      shuffles_(make_buffer({}, at::kLong, env_->device())),
      earned_(make_buffer({env_->spec().count}, at::kFloat, env_->device())),
      rewards_(earned_) {
  if (options.shuffles_states) return;
  shuffled_.state = experience_.state;
  shuffled_.state_row = make_buffer(experience_.value.sizes(), at::kInt, env_->device());
  at::arange_out(shuffled_.state_row, experience_.value.numel());
}

void Rollout::collect(const Actor& actor) {
  const c10::NoGradGuard no_gradients;
  const EnvSpec& spec = env_->spec();
  const EnvBuffers& io = env_->buffers();
  const auto evaluate = [&](const at::Tensor& observations) {
    at::Tensor outputs = actor(observations).contiguous();
    TORCH_CHECK(outputs.dim() == 2 && outputs.size(0) == observations.size(0) &&
                    outputs.size(1) > spec.actions(),
                "Rollout: the actor gave ", outputs.sizes(), ", but ", observations.size(0),
                " rows of ", spec.actions(), " logits and a value are needed");
    return outputs;
  };
  const auto evaluate_both = [&]() -> std::pair<at::Tensor, at::Tensor> {
    if (env_->device().is_cuda()) {
      const at::Tensor both = evaluate(io.both_observations);
      return {both, both.narrow(0, spec.count, spec.count)};
    }
    const at::Tensor reached =
        io.truncated.any().item<bool>() ? evaluate(io.final_observation).clone() : at::Tensor();
    const at::Tensor present = evaluate(io.observation);
    return {present, reached.defined() ? reached : present};
  };
  // The last turn only stores the last outcome, and the value that it bootstraps from.
  for (int step = 0; step <= options_.horizon; ++step) {
    const auto [present, reached] = evaluate_both();
    // Stores the last step's outcome, samples the next actions, and stores them with their states.
    launch(env_->device(), ceil_div(spec.count, ActOnce::kEnvironments),
           ActOnce{act(),
                   step,
                   {present.data_ptr<float>(), reached.data_ptr<float>(),
                    static_cast<int>(present.size(1))}});
    if (step < options_.horizon) env_->step();
  }
  estimate_advantages();
}

Act Rollout::act() const {
  const EnvSpec& spec = env_->spec();
  const EnvBuffers& io = env_->buffers();
  return {.random = Random(options_.seed, Stream::kExploration),
          .count = spec.count,
          .horizon = options_.horizon,
          .observed = spec.observation_size,
          .branches = static_cast<int>(spec.branches.size()),
          .actions = spec.actions(),
          .branch_starts = branch_starts_.data_ptr<int>(),
          .steps = steps_.data_ptr<std::int64_t>(),
          .observation = io.observation.data_ptr<float>(),
          .mask = io.mask.data_ptr<std::uint8_t>(),
          .action = io.action.data_ptr<int>(),
          .reward = io.reward.data_ptr<float>(),
          .earned = io.earned.data_ptr<float>(),
          .terminated = io.terminated.data_ptr<std::uint8_t>(),
          .truncated = io.truncated.data_ptr<std::uint8_t>(),
          .outcomes = structs_in<Outcome>(outcomes_),
          .states = experience_.state.data_ptr<float>(),
          .masks = experience_.mask.data_ptr<std::uint8_t>(),
          .chosen = experience_.action.data_ptr<int>(),
          .log_probabilities = experience_.log_probability.data_ptr<float>(),
          .values = experience_.value.data_ptr<float>()};
}

void Rollout::estimate_advantages() const {
  const EnvSpec& spec = env_->spec();
  launch(env_->device(), spec.count,
         EstimateAdvantages{.count = spec.count,
                            .horizon = options_.horizon,
                            .gamma = options_.gamma,
                            .lambda = options_.lambda,
                            .reward_scale = options_.reward_scale,
                            .outcomes = structs_in<Outcome>(outcomes_),
                            .values = experience_.value.data_ptr<float>(),
                            .advantages = experience_.advantage.data_ptr<float>(),
                            .targets = experience_.target.data_ptr<float>(),
                            .mean_earned = earned_.data_ptr<float>()});
  rewards_.add();
}

void Rollout::shuffle() {
  const auto rows = static_cast<std::uint32_t>(experience_.value.numel());
  Shuffle shuffle{.permutation = {Random(options_.seed, Stream::kShuffle), rows},
                  .shuffles = shuffles_.data_ptr<std::int64_t>(),
                  .rows = rows};
  std::ranges::transform(kColumns, shuffle.columns.begin(), [&](at::Tensor Experience::* column) {
    const auto bytes = static_cast<int>((experience_.*column).nbytes() / rows);
    const int word = bytes % 4 == 0 ? 4 : 1;
    const int unit = bytes % 16 == 0 ? 16 : word;
    return Shuffle::Column{(experience_.*column).data_ptr(), (shuffled_.*column).data_ptr(), unit,
                           bytes / unit};
  });
  if (!options_.shuffles_states) {
    static_assert(kColumns.front() == &Experience::state);
    shuffle.columns.front().units = 0;
    shuffle.origins = shuffled_.state_row.data_ptr<int>();
  }
  launch(env_->device(), ceil_div(static_cast<int>(rows), Shuffle::kRows), shuffle);
  launch(env_->device(), 1, Increment{shuffles_.data_ptr<std::int64_t>()});
}

void Rollout::declare(State& state) const {
  state.add_part("environment", *env_);
  state.add("steps", steps_);
  state.add("shuffles", shuffles_);
  state.add("state", experience_.state, State::Role::kScratch);
  state.add("value", experience_.value, State::Role::kScratch);
  state.add("advantage", experience_.advantage, State::Role::kScratch);
}

Policy actor_policy(const Network& network, const at::Tensor& parameters,
                    std::vector<int> branches) {
  Policy policy{.observation_size = network.inputs(),
                .stages = network.policy_stages(parameters),
                .head = {.branches = std::move(branches), .dueling = false}};
  PolicyLayer& last = policy.stages.back().back();
  last.bias.pop_back();  // the value
  last.weight.resize(last.bias.size() * last.inputs);
  return policy;
}

Appraisal assess(const at::Tensor& outputs, const Experience& experience,
                 const std::vector<int>& branches) {
  std::vector<at::Tensor> taken;
  std::vector<at::Tensor> entropies;
  int first = 0;
  for (const int size : branches) {
    const at::Tensor log_p =
        masked_log_softmax(outputs.narrow(1, first, size), experience.mask.narrow(1, first, size));
    taken.push_back(pick(log_p.unsqueeze(2), experience.action.select(1, std::ssize(taken))));
    entropies.push_back(-(log_p.exp() * log_p).sum(1, /*keepdim=*/true));
    first += size;
  }
  return {at::cat(taken, 1).sum(1), at::cat(entropies, 1).sum(1), outputs.select(1, first)};
}

}  // namespace ml
