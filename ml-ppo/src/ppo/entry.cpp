#include <ml/ppo/entry.hpp>

#include <string>
#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/detail/sizing.hpp>
#include <ml/ppo/trainer.hpp>

#include "ppo/memory.hpp"
#include "ppo/search_space.hpp"
#include "ppo/shapes.hpp"

namespace ml::ppo {
namespace {

constexpr std::int64_t kStepsPerBar = 48;
constexpr std::int64_t kMaxCpuSteps = 8'000'000;
constexpr std::int64_t kMinIterations = 512;
// With a horizon of 32, whole iterations make 500,000 steps.
constexpr int kControlEnvironments = 25;

// Below this an agent learns too badly, and the run is refused instead.
constexpr int kMinRows = 32;

class PpoRecipe final : public Recipe {
 public:
  explicit PpoRecipe(Domain domain) : domain_(domain) {
    if (domain == Domain::kMarket) return;
    environments_ = kControlEnvironments;
    options_ = control_options();
  }

  void declare(OptionSet& set) override {
    set.add(kEnvironmentsKey, environments_,
            "The environments that step together. `auto` fits the device, its memory and the "
            "number of steps.")
        .between(1, kMaxEnvironments);
    ppo::declare(set, options_);
  }

  Result<Sizing> fit(const Task& task) override {
    ML_RETURN_IF_ERROR(validate(options_));
    Sizing sizing{.steps = steps_for(task, kStepsPerBar, kMaxCpuSteps), .lookahead_bars = 1};
    sizing.environments = environments_.value_or(
        environments_for(task.device, sizing.steps, kMinIterations * options_.horizon));
    ML_RETURN_IF_ERROR(fit_sizes(task, sizing));
    environments_ = sizing.environments;
    return sizing;
  }

  Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                            const Execution& execution) const override {
    ML_ASSIGN_OR_RETURN(Trainer trainer, Trainer::create(std::move(env), options_, execution));
    return std::make_unique<Trainer>(std::move(trainer));
  }

  SearchSpace search_space() const override { return ppo::search_space(domain_); }

 private:
  // Cuts minibatches into parts, and takes fewer environments, where the user left that open.
  Status fit_sizes(const Task& task, Sizing& sizing) {
    const bool is_open = !options_.accumulation;
    ML_ASSIGN_OR_RETURN(const Parts first, parts_of(options_, sizing.environments));
    int parts = first.count;
    const auto estimate = [&] {
      options_.accumulation = parts;
      return estimate_memory(options_, sizing.environments, task);
    };
    const auto cut_minibatch = [&] {
      Options finer = options_;
      finer.accumulation = 2 * parts;
      const Result<Parts> cut = parts_of(finer, sizing.environments);
      if (!is_open || !validate(finer).ok() || !cut.ok() || cut->rows < kMinRows) return false;
      parts = cut->count;
      return true;
    };
    const Shrinkers shrinkers = {
        {kMinibatchKey, cut_minibatch},
        {kEnvironmentsKey, halving(sizing.environments, kMinRows, environments_.has_value())}};
    const auto described = [&] {
      return concat(sizing.environments, " environments and ppo.accumulation=", parts);
    };
    const std::string liked = described();
    ML_ASSIGN_OR_RETURN(sizing.memory, fit_memory(estimate, task.memory, shrinkers));
    if (described() != liked)
      sizing.warnings.push_back(shrunk_warning(task.memory, liked, described()));
    return ok();
  }

  Domain domain_;
  std::optional<int> environments_;
  Options options_;
};

}  // namespace

ModelEntry entry() {
  return {.name = kModelName,
          .summary = "Proximal policy optimization.",
          .make_recipe = [](Domain domain) { return std::make_unique<PpoRecipe>(domain); }};
}

}  // namespace ml::ppo
