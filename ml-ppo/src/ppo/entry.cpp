#include <ml/ppo/entry.hpp>

#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/env/sizing.hpp>
#include <ml/ppo/trainer.hpp>

namespace ml::ppo {
namespace {

constexpr std::int64_t kStepsPerBar = 48;
constexpr std::int64_t kMostCpuSteps = 8'000'000;
constexpr std::int64_t kFewestIterations = 512;
// With a horizon of 32, whole iterations make 500,000 steps.
constexpr int kControlEnvironments = 25;

class PpoRecipe final : public Recipe {
 public:
  explicit PpoRecipe(Domain domain) {
    if (domain == Domain::kMarket) return;
    environments_ = kControlEnvironments;
    options_ = control_options();
  }

  void declare(OptionSet& set) override {
    set.add("ppo.environments", environments_,
            "The environments that step together. `auto` fits the device and the number of steps.")
        .between(1, 1 << 16);
    ppo::declare(set, options_);
  }

  Result<Sizing> fit(const Task& task) override {
    ML_RETURN_IF_ERROR(validate(options_));
    Sizing sizing{.steps = steps_for(task, kStepsPerBar, kMostCpuSteps), .lookahead_bars = 1};
    sizing.environments = environments_.value_or(
        environments_for(task.device, sizing.steps, kFewestIterations * options_.horizon));
    environments_ = sizing.environments;
    if (const auto warning = short_span_warning(task, sizing)) sizing.warnings.push_back(*warning);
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
          .summary = "Proximal policy optimization.",
          .make_recipe = [](Domain domain) { return std::make_unique<PpoRecipe>(domain); }};
}

}  // namespace ml::ppo
