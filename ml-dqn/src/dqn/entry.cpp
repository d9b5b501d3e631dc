#include <ml/dqn/entry.hpp>

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ml/base/options.hpp>
#include <ml/core/env/detail/sizing.hpp>
#include <ml/dqn/trainer.hpp>

#include "dqn/components.hpp"
#include "dqn/keys.hpp"
#include "dqn/learner/limits.hpp"
#include "dqn/plan.hpp"

namespace ml::dqn {
namespace {

constexpr std::int64_t kStepsPerBar = 48;
constexpr std::int64_t kMaxCpuSteps = 6'000'000;
constexpr std::int64_t kMinIterations = 256;
constexpr int kControlEnvironments = 32;
constexpr float kPooledGamma = 0.92F;

// Below these an agent learns too badly, and the run is refused instead.
constexpr int kMinRows = 32;
constexpr std::int64_t kMinReplay = 16384;

class DqnRecipe final : public Recipe {
 public:
  explicit DqnRecipe(Domain domain) : domain_(domain) {
    if (domain == Domain::kMarket) return;
    environments_ = kControlEnvironments;
    options_ = control_options();
    gamma_ = options_.gamma;
  }

  void declare(OptionSet& set) override {
    set.add(kEnvironmentsKey, environments_,
            "The environments that step together. `auto` fits the device, its memory and the "
            "number of steps.")
        .between(1, kMaxEnvironments);
    dqn::declare(set, options_, gamma_);
  }

  Result<Sizing> fit(const Task& task) override {
    gamma_ = options_.gamma = gamma_.value_or(task.instruments > 1 ? kPooledGamma : options_.gamma);
    ML_ASSIGN_OR_RETURN(options_, resolve_options(options_, task.spec));
    Sizing sizing{.steps = steps_for(task, kStepsPerBar, kMaxCpuSteps),
                  .lookahead_bars = options_.n_step};
    sizing.environments =
        environments_.value_or(environments_for(task.device, sizing.steps, kMinIterations));
    ML_RETURN_IF_ERROR(fit_sizes(task, sizing));
    environments_ = sizing.environments;
    spec_ = task.spec;
    spec_.count = sizing.environments;
    steps_ = sizing.steps;

    const auto before_learning = round_up<std::int64_t>(
        std::max(options_.warmup_steps, std::int64_t{options_.n_step} * sizing.environments),
        sizing.environments);
    if (sizing.steps <= before_learning) {
      sizing.warnings.push_back(concat("nothing is learned in ", sizing.steps, " steps: the first ",
                                       "update comes after ", before_learning,
                                       "; raise the steps or lower dqn.warmup_steps"));
    }
    warn_of_idle_keys(sizing.warnings);
    return sizing;
  }

  Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                            const Execution& execution) const override {
    Options options = options_;
    options.gamma = gamma_.value_or(options.gamma);
    ML_ASSIGN_OR_RETURN(Trainer trainer, Trainer::create(std::move(env), options, execution));
    return std::make_unique<Trainer>(std::move(trainer));
  }

  SearchSpace search_space() const override {
    return dqn::search_space(domain_, options_, spec_, steps_);
  }

 private:
  void warn_of_idle_keys(std::vector<std::string>& warnings) const {
    const auto priorities = [](const Options& own) {
      return std::tuple(own.priority_alpha, own.priority_beta, own.final_priority_beta);
    };
    if (options_.replay == Sampling::kUniform && priorities(options_) != priorities({}))
      warnings.emplace_back("the keys of priorities have no effect, since dqn.replay is uniform");
    if (options_.target == Target::kShared && spec_.branches.size() == 1)
      warnings.emplace_back(
          "dqn.target has no effect, since an action has one branch; see env.router");
  }

  // Takes the sizes that suit the environments, and shrinks those that the user left open until
  // the run fits. A batch keeps its rows for as long as it can be cut into parts.
  Status fit_sizes(const Task& task, Sizing& sizing) {
    const Options asked = options_;
    Sizes sizes = sizes_for(asked, sizing.environments);
    const std::int64_t window = std::int64_t{asked.n_step} * sizing.environments;
    if (!asked.replay_capacity) {
      // By the end of even a short run, the rewards from before the costs were in full are gone.
      sizes.replay_capacity =
          std::max(std::min(sizes.replay_capacity, (sizing.steps / 2) + window), window);
    }
    const auto estimate = [&] {
      options_.batch = sizes.batch;
      options_.accumulation = sizes.accumulation;
      options_.updates = sizes.updates;
      options_.replay_capacity = sizes.replay_capacity;
      return estimate_memory(options_, sizing.environments, task);
    };
    const auto halve_batch = halving(sizes.batch, kMinRows, asked.batch.has_value());
    const auto split_batch = [&] {
      const bool can_split = !asked.accumulation && sizes.part_rows() >= 2 * kMinRows &&
                             2 * sizes.accumulation * sizes.updates <= kMaxBatches;
      if (can_split) sizes.accumulation *= 2;
      return can_split || halve_batch();
    };
    const auto halve_environments =
        halving(sizing.environments, kMinRows, environments_.has_value());
    const auto fewer_environments = [&] {
      if (!halve_environments()) return false;
      if (!asked.updates) sizes.updates = std::max(sizes.updates / 2, 1);
      return true;
    };
    const Shrinkers shrinkers = {
        {kReplayKey, halving(sizes.replay_capacity, std::max(kMinReplay, 2 * window),
                             asked.replay_capacity.has_value())},
        {kBatchKey, split_batch},
        {kEnvironmentsKey, fewer_environments}};
    const auto described = [&] {
      return concat(sizing.environments, " environments, a replay of ", sizes.replay_capacity,
                    " and batches of ", sizes.accumulation, " x ", sizes.part_rows());
    };
    const std::string preferred = described();
    ML_ASSIGN_OR_RETURN(sizing.memory, fit_memory(estimate, task.memory, shrinkers));
    if (described() != preferred)
      sizing.warnings.push_back(shrunk_warning(task.memory, preferred, described()));
    return ok();
  }

  Domain domain_;
  std::optional<int> environments_;
  std::optional<float> gamma_;
  EnvSpec spec_;
  std::int64_t steps_ = 0;
  Options options_ = market_options();
};

}  // namespace

ModelEntry entry() {
  return {.name = kModelName,
          .summary = "Branching Rainbow DQN.",
          .make_recipe = [](Domain domain) { return std::make_unique<DqnRecipe>(domain); }};
}

}  // namespace ml::dqn
