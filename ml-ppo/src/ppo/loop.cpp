#include "ppo/loop.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/core/training/action_monitor.hpp>
#include <ml/core/training/path.hpp>

#include "ppo/judge.hpp"
#include "ppo/shapes.hpp"

namespace ml::ppo {
namespace {

constexpr std::int64_t kMonitoredRows = 4096;

// In one transfer. No tensor may have smaller elements than one after it.
std::vector<at::Tensor> copy_to_host(std::vector<at::Tensor> tensors) {
  std::vector<at::Tensor> bytes;
  bytes.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) bytes.push_back(tensor.view(-1).view(at::kByte));
  const at::Tensor all = at::cat(bytes).cpu();
  for (std::int64_t first = 0; at::Tensor& tensor : tensors) {
    const auto size = static_cast<std::int64_t>(tensor.nbytes());
    tensor = all.narrow(0, first, size).view(tensor.scalar_type()).view(tensor.sizes());
    first += size;
  }
  return tensors;
}

template <class At>
double variance_of(std::int64_t count, At number_at) {
  double sum = 0;
  double squares = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    const double offset = double{number_at(index)} - number_at(0);
    sum += offset;
    squares += offset * offset;
  }
  return (squares - (sum * sum / static_cast<double>(count))) / static_cast<double>(count);
}

class Loop final : public Trainable {
 public:
  Loop(const Environment& env, Trainee trainee, Options options, ExecutionChoice choice,
       Rollout rollout, Adam adam, LearnerSetup setup)
      : trainee_(std::move(trainee)),
        options_(std::move(options)),
        choice_(std::move(choice)),
        rollout_(std::move(rollout)),
        adam_(std::move(adam)),
        setup_(std::move(setup)),
        learner_(trainee_.make_learner(setup_)),
        totals_(at::zeros({kStatistics + 1}, setup_.statistics.options().dtype(at::kDouble))),
        actions_(setup_.spec.branches),
        iterate_(iteration_for(env)) {}

  Result<Metrics> train(std::int64_t iterations) override {
    for (const std::int64_t end = done_ + iterations; done_ < end; ++done_) iterate_();
    Metrics metrics;
    if (iterations > 0) {
      monitor(metrics);  // first, so that its launches are queued while the device still works
      metrics["reward"] = rollout_.rewards().take() / static_cast<double>(iterations);
    }
    adam_.add_metrics(metrics);
    return metrics;
  }

  std::int64_t steps() const override { return done_ * steps_per_iteration(); }
  std::int64_t steps_per_iteration() const override { return rollout_.experience().value.numel(); }
  const ExecutionChoice& execution() const override { return choice_; }
  Diagnosis diagnosis() const override { return diagnosis_; }
  Result<Checkpoint> checkpoint() const override { return trainee_.checkpoint(steps()); }

  void declare(State& state) override {
    state.add_part("rollout", rollout_);
    state.add_part("network", adam_, trainee_.parts, trainee_.names);
    state.add_part("actions", actions_);
    state.add_part("diagnosis", diagnosis_);
    state.add("iterations", done_);
  }

 private:
  // In two graphs, so that the large one is launched while the rollout runs.
  Step iteration_for(const Environment& env) {
    Step collect = [this] { learner_->collect(rollout_); };
    Step update_all = [this] { learn(); };
    if (choice_.path != Path::kReference) {
      if (env.spec().capturable) collect = captured(env.device(), std::move(collect));
      update_all = captured(env.device(), std::move(update_all));
    }
    return [collect = std::move(collect), update_all = std::move(update_all)] {
      collect();
      update_all();
    };
  }

  // Rows that do not fill a whole minibatch sit the epoch out, and are others in the next.
  void learn() {
    const std::int64_t rows = std::int64_t{setup_.rows} * setup_.accumulation;
    const Experience used = rollout_.shuffled().narrow(0, rows * options_.minibatches);
    for (int epoch = 0; epoch < options_.epochs; ++epoch) {
      rollout_.shuffle();
      if (options_.normalize_advantages) standardize_rows(used.advantage.view({-1, rows}));
      for (int minibatch = 0; minibatch < options_.minibatches; ++minibatch) {
        update(used.narrow(minibatch * rows, rows), (epoch * options_.minibatches) + minibatch);
      }
    }
  }

  // `index` counts within the iteration.
  void update(const Experience& minibatch, int index) {
    Step await_judge;
    for (int part = 0; part < setup_.accumulation; ++part) {
      learner_->measure(minibatch.narrow(std::int64_t{part} * setup_.rows, setup_.rows), part);
      if (part + 1 == setup_.accumulation) {
        await_judge = aside(totals_.device(), [&] { judge(/*opens_iteration=*/index == 0); });
      }
      learner_->differentiate(/*accumulate=*/part > 0);
    }
    await_judge();
    learner_->step(adam_, /*goes_on=*/index + 1 < options_.epochs * options_.minibatches);
  }

  void judge(bool opens_iteration) const {
    launch(totals_.device(), 1,
           Judge{.statistics = setup_.statistics.data_ptr<float>(),
                 .blocks = setup_.accumulation * setup_.blocks(),
                 .rows = setup_.accumulation * setup_.rows,
                 .max_kl = options_.max_kl.value_or(INFINITY),
                 .opens_iteration = opens_iteration,
                 .paused = adam_.paused().data_ptr<int>(),
                 .totals = totals_.data_ptr<double>()});
  }

  void add_statistics(const at::Tensor& totals, Metrics& metrics) const {
    const auto mean = [sums = totals.data_ptr<double>()](Statistic of) {
      return sums[of] / sums[kStatistics];
    };
    metrics["policy_loss"] = mean(kPolicyLoss);
    metrics["value_loss"] = mean(kValueLoss);
    metrics["entropy"] = mean(kEntropy);
    metrics["kl"] = mean(kDivergence);
    metrics["clip_fraction"] = mean(kClipped);
    metrics["loss"] = mean(kPolicyLoss) + (options_.value_weight * mean(kValueLoss)) -
                      (options_.entropy_weight * mean(kEntropy));
  }

  // On a random sample of the last rollout.
  void monitor(Metrics& metrics) {
    const Experience sample =
        rollout_.shuffled().narrow(0, std::min(kMonitoredRows, steps_per_iteration()));
    const std::vector<at::Tensor> host =
        copy_to_host({totals_, sample.target, sample.value, sample.action, sample.mask});
    totals_.zero_();
    add_statistics(host[0], metrics);
    actions_.look(host[3], host[4], metrics, diagnosis_);
    const auto* target = host[1].data_ptr<float>();
    const auto* value = host[2].data_ptr<float>();
    const double missed =
        variance_of(host[1].numel(), [&](auto row) { return target[row] - value[row]; });
    const double variance = variance_of(host[1].numel(), [&](auto row) { return target[row]; });
    if (variance > 0) metrics["explained_variance"] = 1 - (missed / variance);
  }

  Trainee trainee_;
  Options options_;
  ExecutionChoice choice_;
  Rollout rollout_;
  Adam adam_;
  LearnerSetup setup_;
  std::unique_ptr<Learner> learner_;
  at::Tensor totals_;
  ActionMonitor actions_;
  Diagnosis diagnosis_;
  Step iterate_;
  std::int64_t done_ = 0;
};

}  // namespace

Result<std::unique_ptr<Trainable>> make_loop(const std::shared_ptr<Environment>& env,
                                             Trainee trainee, const Options& options,
                                             const Execution& execution, ExecutionChoice choice) {
  const EnvSpec& spec = env->spec();
  const std::int64_t rollout_rows = std::int64_t{options.horizon} * spec.count;
  ML_ASSIGN_OR_RETURN(const Parts parts, parts_of(options, spec.count));
  // The deviation of a discounted sum of independent rewards.
  const float usual_return = spec.typical_reward / std::sqrt(1 - (options.gamma * options.gamma));
  ML_ASSIGN_OR_RETURN(
      Rollout rollout,
      Rollout::create(env, {.horizon = options.horizon,
                            .gamma = options.gamma,
                            .lambda = options.lambda,
                            .reward_scale = options.reward_scale.value_or(1 / usual_return),
                            .seed = execution.seed,
                            .shuffles_states = !trainee.gathers_states}));
  const std::int64_t updates =
      ceil_div(execution.planned_steps, rollout_rows) * options.epochs * options.minibatches;
  ML_ASSIGN_OR_RETURN(
      Adam adam,
      Adam::create(trainee.parameters, adam_options(options.optimizer, updates, choice.precision)));

  LearnerSetup setup{.spec = spec,
                     .objective = {options.clip, options.value_clip.value_or(INFINITY),
                                   options.value_weight, options.entropy_weight},
                     .rows = parts.rows,
                     .accumulation = parts.count,
                     .gradients = adam.gradients(),
                     .loss_scale = adam.loss_scale()};
  setup.statistics =
      at::zeros({parts.count, setup.blocks(), kStatistics}, setup.loss_scale.options());
  return std::make_unique<Loop>(*env, std::move(trainee), options, std::move(choice),
                                std::move(rollout), std::move(adam), std::move(setup));
}

}  // namespace ml::ppo
