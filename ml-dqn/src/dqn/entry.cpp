#include <ml/dqn/entry.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/env/sizing.hpp>
#include <ml/dqn/trainer.hpp>

#include "dqn/limits.hpp"
#include "dqn/plan.hpp"

namespace ml::dqn {
namespace {

constexpr std::int64_t kStepsPerBar = 16;
constexpr std::int64_t kMostCpuSteps = 2'500'000;
constexpr std::int64_t kFewestIterations = 256;
constexpr int kControlEnvironments = 32;

class DqnRecipe final : public Recipe {
 public:
  explicit DqnRecipe(Domain domain) {
    if (domain == Domain::kMarket) return;
    environments_ = kControlEnvironments;
    options_ = control_options();
  }

  void declare(OptionSet& set) override {
    set.add("dqn.environments", environments_,
            "The environments that step together. `auto` fits the device and the number of steps.")
        .between(1, kMaxRows);
    dqn::declare(set, options_);
  }

  Result<Sizing> fit(const Task& task) override {
    ML_ASSIGN_OR_RETURN(options_, checked(options_));
    Sizing sizing{.steps = steps_for(task, kStepsPerBar, kMostCpuSteps),
                  .lookahead_bars = options_.n_step};
    sizing.environments =
        environments_.value_or(environments_for(task.device, sizing.steps, kFewestIterations));
    environments_ = sizing.environments;

    const Sizes sizes = sizes_for(options_, sizing.environments);
    options_.batch = sizes.batch;
    options_.updates = sizes.updates;
    // By the end of even a short run, the rewards from before the costs were in full are gone.
    const std::int64_t needed =
        (sizing.steps / 2) + (std::int64_t{options_.n_step} * sizing.environments);
    options_.replay_capacity =
        options_.replay_capacity.value_or(std::min(sizes.replay_capacity, needed));

    if (const auto warning = short_span_warning(task, sizing)) sizing.warnings.push_back(*warning);
    const auto before_learning = round_up<std::int64_t>(
        std::max(options_.warmup_steps, std::int64_t{options_.n_step} * sizing.environments),
        sizing.environments);
    if (sizing.steps <= before_learning) {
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
          .summary = "Branching Rainbow DQN.",
          .make_recipe = [](Domain domain) { return std::make_unique<DqnRecipe>(domain); }};
}

}  // namespace ml::dqn
