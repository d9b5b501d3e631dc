#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/market/signal/linear.hpp>
#include <ml/core/nn/layers.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/supervised/entries.hpp>

namespace ml::supervised {
namespace {

constexpr const char* kLinearName = "linear";

// Its one step is the whole fit, on the CPU.
class LinearTrainer final : public Trainable {
 public:
  LinearTrainer(Panel panel, Span train, const LinearOptions& options)
      : panel_(std::move(panel)),
        train_(train),
        options_(options),
        weights_(at::zeros({2 + (2 * options.gates), panel_.observation_size()})),
        biases_(at::zeros({weights_.size(0)})) {}

  Result<Metrics> train(std::int64_t iterations) override {
    if (iterations == 0) return Metrics();
    const LinearModel model = fit_linear(panel_, train_, options_);
    std::ranges::copy(model.layer.weight, weights_.data_ptr<float>());
    std::ranges::copy(model.layer.bias, biases_.data_ptr<float>());
    rule_ = model.rule;
    pays_ = model.pays;
    steps_ += iterations;
    return Metrics{{"band", rule_.band}, {"strength", model.strength}};
  }

  std::int64_t steps() const override { return steps_; }
  std::int64_t steps_per_iteration() const override { return 1; }
  const ExecutionChoice& execution() const override { return choice_; }

  Diagnosis diagnosis() const override {
    if (steps_ == 0 || pays_) return {};
    return {{"the regression found nothing that pays for its costs, so it stays flat"}};
  }

  Result<Checkpoint> checkpoint() const override {
    return agent_checkpoint(kLinearName, model().policy(), steps_);
  }

  void declare(State& state) override {
    state.add("weights", weights_, State::Role::kWeights);
    state.add("biases", biases_, State::Role::kWeights);
    state.add("pays", pays_);
    state.add("band", rule_.band);
    state.add("volatility", rule_.volatility);
    state.add("iterations", steps_);
  }

 private:
  LinearModel model() const {
    return {.layer = policy_layer({weights_, biases_}), .rule = rule_, .pays = pays_};
  }

  Panel panel_;
  Span train_;
  LinearOptions options_;
  ExecutionChoice choice_{.reason = "a regression is solved on the CPU"};
  at::Tensor weights_;
  at::Tensor biases_;
  bool pays_ = false;
  ExposureRule rule_;
  std::int64_t steps_ = 0;
};

class LinearRecipe final : public ModelRecipe {
 public:
  void declare(OptionSet& set) override { ml::declare(set, options_); }
  LearnsFrom learns_from() const override { return LearnsFrom::kMarket; }

  Result<Sizing> fit(const Task& task) override {
    const Execution& asked = task.execution;
    if ((asked.path != Path::kAuto && asked.path != Path::kReference) ||
        (asked.precision != Precision::kAuto && asked.precision != Precision::kFp32)) {
      return error(ErrorKind::kConfiguration,
                   "model=linear has only the path 'reference' and the precision 'fp32'; leave "
                   "both at auto");
    }
    Sizing sizing{.steps = 1};
    if (task.steps.value_or(1) != 1)
      sizing.warnings.emplace_back("steps has no effect, since a regression is solved in one");
    return sizing;
  }

  Result<std::unique_ptr<Trainable>> make_trainer(const TrainingData& data,
                                                  const Execution& /*execution*/) const override {
    if (!data.panel) return error(ErrorKind::kConfiguration, "model=linear learns from a market");
    return std::make_unique<LinearTrainer>(*data.panel, data.train, options_);
  }

  SearchSpace search_space() const override {
    return {{"linear.effects", Scale::kInteger, 1, 10}, {"linear.band", Scale::kLinear, 0, 1}};
  }

 private:
  LinearOptions options_;
};

}  // namespace

ModelEntry linear_entry() {
  return {.name = kLinearName,
          .summary = "A sparse regression of the next return, traded through a band.",
          .make_recipe = [](Domain) { return std::make_unique<LinearRecipe>(); }};
}

}  // namespace ml::supervised
