// A torch::nn network under PPO, in the catalog.
#include <torch/nn/modules/linear.h>

#include <ml/core/tensor/ops.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/export/export.hpp>
#include <ml/infra/prediction/engine.hpp>
#include <ml/infra/prediction/predict.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/ppo/entry.hpp>
#include <ml/runtime/trader.hpp>

#include "support/devices.hpp"
#include "support/markets.hpp"
#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

struct TwoLayers : torch::nn::Module {
  TwoLayers(const EnvSpec& spec, int width)
      : in(register_module("in", torch::nn::Linear(spec.observation_size, width))),
        out(register_module("out", torch::nn::Linear(width, spec.actions() + 1))) {}

  torch::nn::Linear in;
  torch::nn::Linear out;
};

Catalog own_catalog(int width = 16) {
  Catalog catalog;
  must(catalog.add(ppo::entry()));
  must(catalog.add(ppo::entry("own", [width](const EnvSpec& spec, Device device) {
    const auto module = std::make_shared<TwoLayers>(spec, width);
    module->to(device);
    ppo::CustomNetwork network{
        .forward = [module](const at::Tensor& x) { return module->out(module->in(x).relu()); }};
    for (const auto& named : module->named_parameters())
      network.parameters[named.key()] = named.value();
    return network;
  })));
  return catalog;
}

Result<RunSummary> train_own(Settings settings, const std::filesystem::path& folder) {
  settings.insert(settings.begin(), {{"model", "own"},
                                     {"device", "cpu"},
                                     {"monitor.tensorboard", "false"},
                                     {"validation.count", "2"}});
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings, own_catalog()));
  return train(std::move(config), own_catalog(), {folder});
}

// The same network as plain data, which our own runner computes.
Policy as_policy(const Checkpoint& checkpoint) {
  const auto layer = [&](const std::string& name, int outputs) {
    const at::Tensor weight = view_of(checkpoint.tensors.at(name + ".weight"));
    const float* weights = weight.data_ptr<float>();
    const float* biases = view_of(checkpoint.tensors.at(name + ".bias")).data_ptr<float>();
    return std::vector{PolicyLayer{.inputs = static_cast<int>(weight.size(1)),
                                   .weight = {weights, weights + (outputs * weight.size(1))},
                                   .bias = {biases, biases + outputs}}};
  };
  return {
      48, {layer("in", 16), layer("out", kMaskSize)}, {.branches = {5, 3, 3}, .dueling = false}};
}

ML_DEVICE_TEST("a torch::nn network under PPO gets a backtest and a verdict, and trades live") {
  const TempDir dir;
  const Settings settings = {{"device", device.str()},      {"synthetic.bars", "12000"},
                             {"synthetic.signal", "0.1"},   {"env.router", "false"},
                             {"steps", "200000"},           {"ppo.environments", "64"},
                             {"ppo.learning_rate", "0.005"}};
  const RunSummary run = must(train_own(settings, dir.path() / "run"));
  REQUIRE(run.scorecard().assessment.has_value());
  CHECK(run.scorecard().assessment.value_or(Assessment()).verdict == Verdict::kEdge);
  CHECK(must(evaluate(run.folder, own_catalog())).scorecard().agent.net_log_return ==
        run.scorecard().agent.net_log_return);
  check_error(evaluate(run.folder, own_catalog(8)), ErrorKind::kCheckpoint, "of another network");
  check_error(export_bundle(run.folder, own_catalog(), dir.path() / "onnx", {.onnx = true}),
              ErrorKind::kConfiguration, "agents of dense layers");

  const runtime::Bundle bundle =
      must(export_bundle(run.folder, own_catalog(), dir.path() / "bundle")).bundle;
  const Market market =
      must(Market::create(must(synthetic_bars(strong({.bars = 400}))), {}, bundle.fit));
  const Strategy live = must(advisers_from(own_catalog())(bundle));
  const Strategy dense = must(policy_strategy(as_policy(bundle.weights))(market));
  InferenceEngine engine =
      must(InferenceEngine::create(*must(own_catalog().load(bundle.weights)), device, {}));
  const Backtest traded = trade_all(market, [&](const Situation& now) {
    const Target target = live.decide(now);
    REQUIRE(target.nearest_action() == dense(now));
    engine.show(0, now);
    REQUIRE(must(engine.run(1)).front().target.gain == Approx(target.gain).margin(1e-2));
    return target;
  });
  CHECK(traded.performance.trades > 5);
}

TEST_CASE("a torch::nn network's first weights follow from the seed, and it plays episodes") {
  const TempDir dir;
  const auto trained = [&](const char* seed, const char* folder) {
    return must(train_own({{"env.name", "cartpole"},
                           {"steps", "16000"},
                           {"ppo.learning_rate", "0.01"},
                           {"seed", seed}},
                          dir.path() / folder));
  };
  const RunSummary first = trained("1", "a");
  CHECK(trained("1", "b").weights_sha256 == first.weights_sha256);
  CHECK(trained("2", "c").weights_sha256 != first.weights_sha256);
  const auto score = std::get<EpisodeScore>(first.score);
  CHECK(score.mean_return > 3 * score.random_mean_return);
  check_error(train_own({{"ppo.trunk", "8"}}, dir.path() / "d"), ErrorKind::kConfiguration,
              "ppo.trunk clashes with model=own");
}

TEST_CASE("a torch::nn network is tuned in PPO's own space") {
  const TempDir dir;
  const TuneSummary study = must(tune({{"model", "own"},
                                       {"device", "cpu"},
                                       {"synthetic.bars", "2000"},
                                       {"steps", "4096"},
                                       {"tune.trials", "2"},
                                       {"tune.particles", "2"}},
                                      own_catalog(), {dir.path() / "study"}));
  CHECK(std::ranges::count(study.trials, TrialState::kFailed, &Trial::state) == 0);
}

}  // namespace
}  // namespace ml::test
