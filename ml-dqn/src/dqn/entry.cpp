#include <ml/dqn/entry.hpp>

#include <algorithm>
#include <bit>
#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/env/sizing.hpp>
#include <ml/dqn/trainer.hpp>

#include "dqn/limits.hpp"
#include "dqn/model.hpp"
#include "dqn/sizes.hpp"

namespace ml::dqn {
namespace {

constexpr int kCpuEnvironments = 256;
constexpr std::int64_t kShortSpan = 5000;  // bars
constexpr std::int64_t kStepsPerBar = 32;
constexpr std::int64_t kMostCpuSteps = 4'000'000;
constexpr std::int64_t kGpuStepFactor = 4;  // a GPU's batches are that much larger
constexpr std::int64_t kFewestIterations = 256;

// 128 steps of replay and the activations of acting, for a market's state and a wide network.
constexpr std::int64_t kBytesPerEnvironment = 64 * 1024;

std::int64_t steps_for(const Task& task) {
  const std::int64_t steps = std::min(kStepsPerBar * task.bars, kMostCpuSteps);
  return task.device.is_cuda() ? kGpuStepFactor * steps : steps;
}

// As many as the device likes, but few enough that each gets a useful number of steps.
int environments_for(Device device, std::int64_t steps) {
  const int liked = device.is_cuda() ? collector_size(capabilities_of(device), kBytesPerEnvironment)
                                     : kCpuEnvironments;
  const auto fitting =
      static_cast<std::uint64_t>(std::max<std::int64_t>(steps / kFewestIterations, 32));
  return static_cast<int>(std::min<std::uint64_t>(liked, std::bit_floor(fitting)));
}

class DqnRecipe final : public Recipe {
 public:
  void declare(OptionSet& set) override {
    set.add("dqn.environments", environments_,
            "The environments that step together. `auto` fits the device and the number of steps.")
        .between(1, kMaxRows);
    dqn::declare(set, options_);
  }

  Result<Sizing> fit(const Task& task) override {
    ML_RETURN_IF_ERROR(validate(options_));
    Sizing sizing{.steps = task.steps.value_or(steps_for(task)), .lookahead_bars = options_.n_step};
    sizing.environments = environments_.value_or(environments_for(task.device, sizing.steps));
    environments_ = sizing.environments;

    const Sizes sizes = sizes_for(options_, sizing.environments);
    options_.batch = sizes.batch;
    options_.updates = sizes.updates;
    // A replay that is larger than the run would never fill.
    const std::int64_t needed =
        sizing.steps + (std::int64_t{options_.n_step} * sizing.environments);
    options_.replay_capacity =
        options_.replay_capacity.value_or(std::min(sizes.replay_capacity, needed));

    if (task.bars < kShortSpan) {
      sizing.warnings.push_back(concat("the training span is short, at ", task.bars,
                                       " bars: an agent can learn it by ", "heart. Training takes ",
                                       sizing.steps, " steps in ", sizing.environments,
                                       " environments"));
    }
    const std::int64_t before_learning = std::max(
        options_.warmup_steps, (std::int64_t{options_.n_step - 1} * sizing.environments) + 1);
    if (round_up<std::int64_t>(sizing.steps, sizing.environments) < before_learning) {
      sizing.warnings.push_back(concat("nothing is learned in ", sizing.steps, " steps: the first ",
                                       "update comes after ", before_learning,
                                       "; raise the steps or lower dqn.warmup_steps"));
    }
    return sizing;
  }

  Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                            const Execution& execution) const override {
    ML_ASSIGN_OR_RETURN(Trainer trainer, Trainer::create(std::move(env), options_, execution));
    return std::make_unique<Trainer>(std::move(trainer));
  }

 private:
  std::optional<int> environments_;
  Options options_;
};

}  // namespace

ModelEntry entry() {
  return {.name = kModelName,
          .summary = "Branching Rainbow DQN",
          .make_recipe = [] { return std::make_unique<DqnRecipe>(); },
          .load = load_model};
}

}  // namespace ml::dqn
