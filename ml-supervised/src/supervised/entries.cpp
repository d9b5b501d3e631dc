#include <ml/supervised/entries.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/memory/estimate.hpp>
#include <ml/core/nn/detail/aten_memory.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/supervised/trainer.hpp>

#include "supervised/training/plan.hpp"

namespace ml::supervised {
namespace {

constexpr std::int64_t kTablePasses = 8;
constexpr std::int64_t kBarsPasses = 1;
constexpr std::int64_t kMinSteps = 400;
constexpr std::int64_t kMaxSteps = 20'000;
constexpr int kMaxParts = 64;
constexpr const char* kBatchKey =
    "forecast.batch, or use forecast.accumulation or forecast.recompute";

std::int64_t usual_steps(const Plan& plan, std::int64_t rows) {
  const std::int64_t passes = plan.shape.forecasts_inputs ? kTablePasses : kBarsPasses;
  const std::int64_t pass =
      ceil_div(plan.windows_in(rows), std::int64_t{plan.batch} * plan.origins());
  return std::clamp(passes * pass, kMinSteps, kMaxSteps);
}

// A GPU takes little longer for a batch of more windows, so a long series gets fewer and larger
// ones.
void widen_batch(Plan& plan, std::int64_t& steps) {
  constexpr std::int64_t kManySteps = 3000;
  constexpr int kMaxBatch = 512;
  for (; steps > kManySteps && 2 * plan.batch <= kMaxBatch;
       steps = ceil_div<std::int64_t>(steps, 2))
    plan.options.batch = plan.batch *= 2;
}

Result<MemoryEstimate> estimate_memory(const Plan& plan, const Task& task, bool validates_on_gpu) {
  const std::int64_t rows = task.bars;
  using Kind = MemoryEstimate::Kind;
  ML_ASSIGN_OR_RETURN(const Blueprint blueprint, blueprint_of(plan));
  const ForecastShape& shape = plan.shape;
  const double all = std::reduce(blueprint.activations.begin(), blueprint.activations.end());
  const double largest = std::ranges::max(blueprint.activations);
  const double layers = plan.options.recompute ? largest + (all / 10) : all;
  const double ends = (3.0 * shape.lookback * shape.inputs) +
                      (8.0 * plan.origins() * shape.horizon * shape.targets * shape.outputs());
  const int part = plan.batch / plan.parts;

  MemoryEstimate estimate;
  estimate.add("the series", kBytesOf<float> * rows * (shape.inputs + plan.columns.targets), "");
  estimate.add("the network", Adam::kBytesPerParameter * blueprint.parameter_count(),
               "the model's sizes", Kind::kSaved);
  estimate.add("a batch's activations",
               std::llround(std::min(kBytesOf<float> * part * (layers + ends), 1e17)), kBatchKey,
               Kind::kTemporary);
  if (validates_on_gpu) {
    // It keeps nothing for a backward pass, and the training's graph keeps its own memory.
    estimate.add(
        "a validation's activations",
        std::llround(std::min(kBytesOf<float> * plan.windows_on_gpu() * (largest + ends), 1e17)),
        kBatchKey);
  }
  const int validations = validates_on_gpu ? kGpuValidationLag + 1 : 0;
  estimate.add("cuBLAS", workspace_bytes(task.device, /*users=*/2 + validations), "");
  return estimate;
}

class SupervisedRecipe final : public ForecastRecipe {
 public:
  explicit SupervisedRecipe(const Architecture& model) : options_{.model = model} {}

  void declare(OptionSet& set) override { supervised::declare(set, options_); }

  Result<Sizing> fit(const Task& task) override {
    ML_ASSIGN_OR_RETURN(Plan plan, make_plan(options_, task.columns, task.bars));
    Sizing sizing{.steps = task.steps.value_or(usual_steps(plan, task.bars))};
    sizing.validates_on_gpu = task.device.is_cuda() && plan.windows_on_gpu() > 0;
    if (sizing.validates_on_gpu && !options_.batch && !options_.accumulation && !task.steps)
      widen_batch(plan, sizing.steps);
    const auto cut_batch = [&] {
      if (options_.accumulation || plan.parts == kMaxParts || plan.batch % (2 * plan.parts) != 0)
        return std::exchange(sizing.validates_on_gpu, false);
      plan.options.accumulation = plan.parts *= 2;
      sizing.warnings = {
          shrunk_warning(task.memory, concat("batches of ", plan.batch),
                         concat("batches of ", plan.parts, " x ", plan.batch / plan.parts))};
      return true;
    };
    ML_ASSIGN_OR_RETURN(
        sizing.memory,
        fit_memory([&] { return estimate_memory(plan, task, sizing.validates_on_gpu); },
                   task.memory, {{kBatchKey, cut_batch}}));
    options_ = plan.options;
    shape_ = plan.shape;
    return sizing;
  }

  const ForecastShape& shape() const override { return shape_; }

  Result<std::unique_ptr<Trainable>> create_on(const Series& series, Device device,
                                               const Execution& execution) const override {
    ML_ASSIGN_OR_RETURN(Trainer trainer, Trainer::create(series, options_, device, execution));
    return std::make_unique<Trainer>(std::move(trainer));
  }

  // Nothing here changes the loss, so that trials can be compared by it.
  SearchSpace search_space() const override {
    const Description& model = describe(options_.model);
    const auto key = [&](const char* name) { return concat(model.name, ".", name); };
    const double rate = model.learning_rate;
    SearchSpace space = {{key("learning_rate"), Scale::kLogarithmic, rate / 10, rate * 10},
                         {key("weight_decay"), Scale::kLogarithmic, 1e-3, 1}};
    Options options = options_;
    OptionSet declared;
    supervised::declare(declared, options);
    if (const Result<Option*> width = declared.find(key("width")); width.ok()) {
      const int usual = std::stoi((*width)->text());
      space.push_back(one_of(key("width"), {concat(usual), concat(2 * usual)}));
      space.push_back({key("layers"), Scale::kInteger, 1, 3});
      space.push_back({key("dropout"), Scale::kLinear, 0, 0.5});
    }
    return space;
  }

 private:
  Options options_;
  ForecastShape shape_;
};

}  // namespace

std::vector<ModelEntry> entries() {
  std::vector<ModelEntry> all;
  std::ranges::transform(architectures(), std::back_inserter(all), [](const Architecture& model) {
    return ModelEntry{
        .name = std::string(describe(model).name),
        .summary = std::string(describe(model).summary),
        .make_recipe = [model](Domain) { return std::make_unique<SupervisedRecipe>(model); },
        .load = [](const Checkpoint& checkpoint) -> Result<std::unique_ptr<Model>> {
          return load_forecaster(checkpoint);
        }};
  });
  return all;
}

}  // namespace ml::supervised
