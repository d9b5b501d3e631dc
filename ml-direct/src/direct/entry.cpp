#include <ml/direct/entry.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/options.hpp>
#include <ml/direct/trainer.hpp>

#include "direct/components.hpp"

namespace ml::direct {
namespace {

constexpr std::int64_t kStepsPerBar = 40;
constexpr std::int64_t kMinSteps = 400'000;
constexpr std::int64_t kMaxSteps = 20'000'000;

class DirectRecipe final : public ModelRecipe {
 public:
  void declare(OptionSet& set) override { direct::declare(set, options_); }
  LearnsFrom learns_from() const override { return LearnsFrom::kMarket; }

  Result<Sizing> fit(const Task& task) override {
    if (task.bars == 0) return needs_market();
    ML_RETURN_IF_ERROR(validate(options_));
    Sizing sizing{
        .steps = task.steps.value_or(std::clamp(kStepsPerBar * task.bars, kMinSteps, kMaxSteps))};
    ML_ASSIGN_OR_RETURN(sizing.memory,
                        fit_memory([&] { return estimate_memory(options_, task); }, task.memory));
    return sizing;
  }

  Result<std::unique_ptr<Trainable>> make_trainer(const TrainingData& data,
                                                  const Execution& execution) const override {
    if (!data.panel) return needs_market();
    Options options = options_;
    options.selects_inputs = data.panel->fit().signal.has_value();
    ML_ASSIGN_OR_RETURN(Trainer trainer,
                        Trainer::create(*data.panel, data.train, options, data.device, execution));
    return std::make_unique<Trainer>(std::move(trainer));
  }

  SearchSpace search_space() const override {
    return {one_of("direct.trunk", {"[16]", "[32]", "[32, 32]", "[64, 64]"}),
            one_of("direct.objective", {"mean_variance", "sharpe"}),
            {"direct.learning_rate", Scale::kLogarithmic, 1e-4, 1e-2},
            {"direct.weight_decay", Scale::kLogarithmic, 0.1, 10}};
  }

 private:
  static Status needs_market() {
    return error(ErrorKind::kConfiguration, "model=direct learns from a market");
  }

  Options options_;
};

}  // namespace

ModelEntry entry() {
  return {
      .name = kModelName,
      .summary = "A network whose output is the exposure, trained by gradient through the account.",
      .make_recipe = [](Domain) { return std::make_unique<DirectRecipe>(); }};
}

}  // namespace ml::direct
