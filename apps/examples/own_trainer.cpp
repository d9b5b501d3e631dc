// A trainer of your own, A2C, from the collector, the optimizer and graph capture. In the catalog
// it gets options, validation, a run folder, exact resume, tuning and a backtest like any other.
//   example-own_trainer RUN_FOLDER
#include <iostream>
#include <memory>
#include <utility>

#include <ml/ml.hpp>

namespace {

class A2c final : public ml::Trainable {
 public:
  A2c(const ml::Environment& env, ml::Network network, at::Tensor parameters, ml::Rollout rollout,
      ml::Adam adam, ml::ExecutionChoice choice)
      : branches_(env.spec().branches),
        network_(std::move(network)),
        parameters_(std::move(parameters)),
        rollout_(std::move(rollout)),
        adam_(std::move(adam)),
        choice_(std::move(choice)),
        iterate_(ml::iteration_of(choice_.path, env, [this] { collect(); }, [this] { learn(); })) {}

  ml::Result<ml::Metrics> train(std::int64_t iterations) override {
    for (std::int64_t i = 0; i < iterations; ++i, ++done_) iterate_();
    ml::Metrics metrics{{"reward", rollout_.rewards().take() / static_cast<double>(iterations)}};
    adam_.add_metrics(metrics);  // from which a run tells that its gradients are not finite
    return metrics;
  }

  std::int64_t steps() const override { return done_ * steps_per_iteration(); }
  std::int64_t steps_per_iteration() const override { return rollout_.experience().value.numel(); }
  const ml::ExecutionChoice& execution() const override { return choice_; }

  ml::Result<ml::Checkpoint> checkpoint() const override {
    return ml::agent_checkpoint("a2c", ml::actor_policy(network_, parameters_, branches_), steps());
  }

  void declare(ml::State& state) override {
    state.add_part("rollout", rollout_);
    state.add_part("network", adam_);
    state.add("iterations", done_);
  }

 private:
  at::Tensor forward(const at::Tensor& x) const {
    return network_.forward(parameters_, x, {}, choice_.precision).front();
  }

  void collect() {
    rollout_.collect([this](const at::Tensor& x) { return forward(x); });
  }

  void learn() {
    const ml::Experience& rows = rollout_.experience();
    const ml::Appraisal now = ml::assess(forward(rows.state), rows, branches_);
    const at::Tensor loss = -now.log_probability * rows.advantage +
                            0.25 * (now.value - rows.target).square() - 0.01 * now.entropy;
    adam_.zero_gradients();
    loss.mean().backward();
    adam_.step();
  }

  std::vector<int> branches_;
  ml::Network network_;
  at::Tensor parameters_;
  ml::Rollout rollout_;
  ml::Adam adam_;
  ml::ExecutionChoice choice_;
  ml::Step iterate_;
  std::int64_t done_ = 0;
};

class A2cRecipe final : public ml::Recipe {
 public:
  void declare(ml::OptionSet& set) override {
    set.add("a2c.learning_rate", learning_rate_, "Adam's learning rate.").above(0);
  }

  ml::Result<ml::Sizing> fit(const ml::Task& task) override {
    return ml::Sizing{.environments = 256, .steps = task.steps.value_or(500'000)};
  }

  ml::Result<std::unique_ptr<ml::Trainable>> create(std::shared_ptr<ml::Environment> env,
                                                    const ml::Execution& execution) const override {
    const int inputs = env->spec().observation_size;
    const ml::Network network(inputs, ml::trunk_stages(inputs, {64, env->spec().actions() + 1}));
    const at::Tensor parameters = network.initialize({execution.seed, ml::Stream::kInitialization})
                                      .to(env->device())
                                      .requires_grad_();
    ML_ASSIGN_OR_RETURN(auto choice,
                        ml::choose_execution(execution, env->device(), "A2C has no fused step"));
    ML_ASSIGN_OR_RETURN(
        auto rollout,
        ml::Rollout::create(env, {.horizon = 8, .gamma = 0.5F, .seed = execution.seed}));
    ML_ASSIGN_OR_RETURN(auto adam,
                        ml::Adam::create({parameters}, {.learning_rate = {learning_rate_}}));
    return std::make_unique<A2c>(*env, network, parameters, std::move(rollout), std::move(adam),
                                 std::move(choice));
  }

  ml::SearchSpace search_space() const override {
    return {{"a2c.learning_rate", ml::Scale::kLogarithmic, 1e-4, 1e-2}};
  }

 private:
  float learning_rate_ = 3e-3F;
};

ml::Status run(const char* folder) {
  ml::Catalog catalog = ml::default_catalog();
  ML_RETURN_IF_ERROR(catalog.add(
      {.name = "a2c", .summary = "Advantage actor-critic.", .make_recipe = [](ml::Domain) {
         return std::make_unique<A2cRecipe>();
       }}));
  ML_ASSIGN_OR_RETURN(
      auto config,
      ml::configure({{"model", "a2c"}, {"synthetic.bars", "50000"}, {"synthetic.signal", "0.1"}},
                    catalog));
  ML_ASSIGN_OR_RETURN(const auto summary,
                      ml::train(std::move(config), catalog, {.folder = folder}));
  std::cout << ml::to_text(summary);
  return ml::ok();
}

}  // namespace

int main(int argc, char** argv) {
  const ml::Status status = run(argc > 1 ? argv[1] : "");
  if (!status.ok()) std::cerr << ml::message_of(status) << '\n';
  return status.ok() ? 0 : 1;
}
