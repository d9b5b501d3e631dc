#include <ml/ppo/entry.hpp>

#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/env/detail/sizing.hpp>
#include <ml/core/models/detail/agent_space.hpp>

#include "ppo/components.hpp"
#include "ppo/keys.hpp"
#include "ppo/own_network.hpp"

namespace ml::ppo {
namespace {

constexpr std::int64_t kStepsPerBar = 48;
constexpr std::int64_t kMaxCpuSteps = 8'000'000;
constexpr std::int64_t kMinIterations = 512;
// With a horizon of 32, whole iterations make 500,000 steps.
constexpr int kControlEnvironments = 25;
constexpr int kPooledMinibatches = 16;

// Below this an agent learns too badly, and the run is refused instead.
constexpr int kMinRows = 32;

class PpoRecipe final : public Recipe {
 public:
  explicit PpoRecipe(Domain domain, std::optional<OwnNetwork> own = {})
      : domain_(domain), own_(std::move(own)) {
    if (domain == Domain::kMarket) return;
    environments_ = kControlEnvironments;
    options_ = control_options();
  }

  void declare(OptionSet& set) override {
    set.add(kEnvironmentsKey, environments_,
            "The environments that step together. `auto` fits the device, its memory and the "
            "number of steps.")
        .between(1, kMaxEnvironments);
    ppo::declare(set, options_, minibatches_);
  }

  Result<Sizing> fit(const Task& task) override {
    minibatches_ = options_.minibatches =
        minibatches_.value_or(task.instruments > 1 ? kPooledMinibatches : options_.minibatches);
    ML_RETURN_IF_ERROR(validate(options_));
    if (own_ && options_.trunk != PpoRecipe(domain_).options_.trunk) {
      return error(ErrorKind::kConfiguration, "ppo.trunk clashes with model=", own_->name,
                   ", which has a network of its own");
    }
    Sizing sizing{.steps = steps_for(task, kStepsPerBar, kMaxCpuSteps), .lookahead_bars = 1};
    sizing.environments = environments_.value_or(
        environments_for(task.device, sizing.steps, kMinIterations * options_.horizon));
    ML_RETURN_IF_ERROR(fit_sizes(task, sizing));
    environments_ = sizing.environments;
    if (own_) sizing.memory = {};  // the trunk only stood in for its network
    return sizing;
  }

  Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                            const Execution& execution) const override {
    Options options = options_;
    options.minibatches = minibatches_.value_or(options.minibatches);
    const auto build = [&] {
      if (!own_) return Trainer::create(env, options, execution);
      return Trainer::create(env, own_->create(env->spec(), env->device(), execution.seed), options,
                             execution);
    };
    ML_ASSIGN_OR_RETURN(Trainer trainer, guarded(build));  // the user's factory may throw
    return std::make_unique<Trainer>(std::move(trainer));
  }

  SearchSpace search_space() const override {
    using enum Scale;
    SearchSpace space = agent_space(
        kModelName, domain_,
        {{.key = "ppo.horizon", .scale = kLogarithmic, .low = 16, .high = 64, .step = 16},
         {"ppo.lambda", kLinear, domain_ == Domain::kMarket ? 0.1 : 0.8, 0.98},
         {"ppo.clip", kLogarithmic, 0.05, 0.4},
         {"ppo.value_weight", kLogarithmic, 0.1, 2},
         {"ppo.entropy_weight", kLogarithmic, 1e-3, domain_ == Domain::kMarket ? 0.3 : 0.05},
         one_of("ppo.normalize_advantages", {"true", "false"}),
         {"ppo.max_kl", kLogarithmic, 1e-3, 0.1},
         {"ppo.epochs", kInteger, 1, 5},
         one_of("ppo.minibatches", {"2", "4", "8", "16"})});
    std::erase_if(space, [this](const Dimension& axis) { return own_ && axis.key == "ppo.trunk"; });
    return space;
  }

 private:
  // Cuts minibatches into parts, and takes fewer environments, where the user left that open.
  Status fit_sizes(const Task& task, Sizing& sizing) {
    const bool is_open = !options_.accumulation;
    ML_ASSIGN_OR_RETURN(const MinibatchSplit first, minibatch_split(options_, sizing.environments));
    int parts = first.count;
    const auto estimate = [&] {
      options_.accumulation = parts;
      return estimate_memory(options_, sizing.environments, task);
    };
    const auto split_further = [&] {
      Options finer = options_;
      finer.accumulation = 2 * parts;
      const Result<MinibatchSplit> split = minibatch_split(finer, sizing.environments);
      if (!is_open || !validate(finer).ok() || !split.ok() || split->rows < kMinRows) return false;
      parts = split->count;
      return true;
    };
    const Shrinkers shrinkers = {
        {kMinibatchKey, split_further},
        {kEnvironmentsKey, halving(sizing.environments, kMinRows, environments_.has_value())}};
    const auto described = [&] {
      return concat(sizing.environments, " environments and ppo.accumulation=", parts);
    };
    const std::string preferred = described();
    ML_ASSIGN_OR_RETURN(sizing.memory, fit_memory(estimate, task.memory, shrinkers));
    if (described() != preferred)
      sizing.warnings.push_back(shrunk_warning(task.memory, preferred, described()));
    return ok();
  }

  Domain domain_;
  std::optional<OwnNetwork> own_;
  std::optional<int> environments_;
  std::optional<int> minibatches_;
  Options options_;
};

}  // namespace

ModelEntry entry() {
  return {.name = kModelName,
          .summary = "Proximal policy optimization.",
          .make_recipe = [](Domain domain) { return std::make_unique<PpoRecipe>(domain); }};
}

ModelEntry entry(const std::string& name, const NetworkFactory& make) {
  const OwnNetwork own{name, make};
  return {.name = name,
          .summary = "PPO with a network of your own.",
          .make_recipe = [own](Domain domain) { return std::make_unique<PpoRecipe>(domain, own); },
          .load = std::bind_front(&OwnNetwork::load, own)};
}

}  // namespace ml::ppo
