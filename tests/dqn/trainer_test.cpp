#include <array>
#include <cmath>
#include <memory>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <ml/base/options.hpp>
#include <ml/core/env/wrappers.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/dqn/entry.hpp>
#include <ml/dqn/trainer.hpp>

#include "dqn/exploration/epsilon_greedy.hpp"
#include "dqn/loop.hpp"
#include "dqn/plan.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"
#include "support/toy_envs.hpp"

namespace ml::dqn {
namespace {

using Catch::Contains;
using test::Matching;
using test::must;
using test::OneStep;
using test::relative_error;
using test::weights_of;

Options small_options(Head head = Head::kCategorical) {
  const bool has_atoms = head == Head::kCategorical;
  return {.head = head,
          .trunk = {16},
          .stream_width = 16,
          .atoms = has_atoms ? std::optional(21) : std::nullopt,
          .value_range = has_atoms ? std::optional(5.0F) : std::nullopt,
          .gamma = 0.5F,
          .n_step = 2,
          .target_rate = 0.1F,
          .epsilon = 0.3F,
          .final_epsilon = 0,
          .replay_capacity = 2000,
          .warmup_steps = 100,
          .batch = 50,
          .updates = 2,
          .optimizer = {.learning_rate = 0.01F}};
}

Checkpoint train_briefly(Device device, const Execution& execution, const Options& options,
                         int iterations) {
  Trainer trainer = must(Trainer::create(std::make_shared<Matching>(37, std::vector{4, 2}, device),
                                         options, execution));
  must(trainer.train(iterations));
  return must(trainer.checkpoint());
}

PolicyRunner runner_of(const Checkpoint& checkpoint) {
  return must(PolicyRunner::create(must(policy_in(checkpoint))));
}

ML_DEVICE_TEST("truncation bootstraps, and termination does not") {
  const Path path = GENERATE(Path::kReference, Path::kFused);
  const bool terminates = GENERATE(false, true);
  Options options = small_options(GENERATE(Head::kCategorical, Head::kScalar));
  options.gamma = 0.75F;
  options.noisy = options.head == Head::kCategorical;  // without its noise, a ReLU has another mean
  Trainer trainer = must(Trainer::create(std::make_shared<OneStep>(16, terminates, 1, device),
                                         options, {.path = path, .planned_steps = 16 * 200}));
  must(trainer.train(200));
  PolicyRunner runner = runner_of(must(trainer.checkpoint()));
  for (const float value : runner.scores(std::array{1.0F})) {
    CHECK(value == Approx(terminates ? 1 : 4).margin(0.1));
  }
}

ML_DEVICE_TEST("whole fused iterations agree with reference ones") {
  Options options = small_options();
  options.accumulation = GENERATE(1, 3);
  // Rounding would move priorities, and with them the draws.
  options.replay = Sampling::kUniform;
  const auto weights = [&](Path path, int iterations, Kernels kernels = Kernels::kAuto) {
    return weights_of(
        train_briefly(device, {3, path, Precision::kFp32, 500, kernels}, options, iterations));
  };
  const at::Tensor start = weights(Path::kReference, 0);
  const at::Tensor expected = weights(Path::kReference, 8) - start;
  CHECK(relative_error(weights(Path::kFused, 8) - start, expected) < 1e-3);
  CHECK(relative_error(weights(Path::kFused, 8, Kernels::kGeneric) - start, expected) < 1e-3);
}

constexpr int kTwoBatches = 100;  // environments, so that the batches can act

// Of a saved state's first 16 steps.
void check_each_step_is_recorded_once(Checkpoint& saved) {
  const auto contexts = [&](const std::string& name) {
    return at::from_blob(saved.tensors.at(name).bytes.data(),
                         {16, kTwoBatches, Matching::kContexts})
        .argmax(2);
  };
  const at::Tensor expected = at::arange(16).unsqueeze(1) + at::arange(kTwoBatches);
  CHECK(contexts("replay.states").equal(expected % Matching::kContexts));
  CHECK(contexts("replay.next_states").equal((expected + 1) % Matching::kContexts));
}

// Goes on from `saved`, if that holds a state, and leaves its own there.
void go_on(Trainable& trainer, int iterations, Checkpoint& saved) {
  State state;
  trainer.declare(state);
  if (!saved.tensors.empty()) REQUIRE(state.restore(saved).ok());
  must(trainer.train(iterations));
  state.save(saved);
}

ML_DEVICE_TEST("a state that moves between paths records each step once") {
  Checkpoint saved;
  for (const Path path : {Path::kReference, Path::kFused, Path::kFused, Path::kReference}) {
    const auto env = std::make_shared<Matching>(kTwoBatches, std::vector{4, 2}, device);
    Trainer trainer = must(Trainer::create(env, small_options(), {.path = path}));
    go_on(trainer, 4, saved);
  }
  check_each_step_is_recorded_once(saved);
}

// The two ends of what a GPU may do with a side stream's work: at once, or only when it is awaited.
SideStream side_stream(bool is_late) {
  if (!is_late) return [](const Step& work) { return on_side_stream(at::kCPU, work); };
  return [queue = std::make_shared<std::vector<Step>>()](const Step& work) -> Step {
    queue->push_back(work);
    return [queue, count = queue->size()] {
      for (Step& earlier : std::span(*queue).first(count)) {
        if (earlier) std::exchange(earlier, nullptr)();
      }
    };
  };
}

Checkpoint state_after(int iterations, const Options& options, Acting acting, bool is_late = false,
                       Checkpoint saved = {}) {
  const auto env = std::make_shared<Matching>(kTwoBatches, std::vector{4, 2}, at::kCPU);
  Loop loop(env, env->spec().branches, must(Components::create(*env, options, {}, acting)),
            side_stream(is_late));
  go_on(loop, iterations, saved);
  return saved;
}

TEST_CASE("no result depends on when the side stream runs") {
  Options options = small_options();
  if (GENERATE(false, true)) {  // the same two batches, as the parts of one update
    options.batch = 100;
    options.updates = 1;
    options.accumulation = 2;
  }
  const Checkpoint in_order = state_after(12, options, Acting::kInOrder);
  CHECK(state_after(12, options, Acting::kInOrder, /*is_late=*/true) == in_order);
  CHECK(state_after(12, options, Acting::kBesideBatch) == in_order);
  CHECK(state_after(12, options, Acting::kBesideBatch, /*is_late=*/true) == in_order);
  CHECK(state_after(12, options, Acting::kInBatches, /*is_late=*/true) ==
        state_after(12, options, Acting::kInBatches));
}

TEST_CASE("under weights that stay put, acting in batches takes the same actions a step earlier") {
  Options options = small_options();
  options.optimizer.learning_rate = 1e-30F;
  const Checkpoint in_batches = state_after(11, options, Acting::kInBatches);
  const Checkpoint in_order = state_after(12, options, Acting::kInOrder);
  CHECK(in_batches.tensors.at("replay.actions") == in_order.tensors.at("replay.actions"));
  CHECK(in_batches.tensors.at("environment.reward") == in_order.tensors.at("environment.reward"));
}

TEST_CASE("a state that moves between ways of acting records each step once") {
  Checkpoint saved;
  for (const Acting acting :
       {Acting::kInOrder, Acting::kInBatches, Acting::kInBatches, Acting::kBesideBatch}) {
    saved = state_after(4, small_options(), acting, /*is_late=*/true, std::move(saved));
  }
  check_each_step_is_recorded_once(saved);
}

TEST_CASE("C51 can start with one narrow distribution around 0 for every action and state") {
  const QShape shape{48, {5, 3}, {16}, 8, 51, 10};
  const QNetwork network = must(QNetwork::create(shape));
  const Random random(1, Stream::kUser);
  const at::Tensor states = random_uniform({9, 48}, -2, 2, random, 0);
  const at::Tensor mass =
      at::cat(network.outputs({network.initialize_near_zero(random), states}, {}), 1).softmax(2);
  const at::Tensor atoms = at::arange(51) - 25;
  CHECK((mass - mass[0][0]).abs().max().item<double>() < 1e-6);
  CHECK((mass[0][0] * atoms).sum().item<double>() == Approx(0).margin(1e-4));
  CHECK(mass[0][0].narrow(0, 21, 9).sum().item<double>() == Approx(0.973).margin(0.005));
  CHECK(mass.min().item<double>() > 1e-5);
}

TEST_CASE("batches act on a GPU, where they cover the environments") {
  const auto acting = [](int count, Path path, Device device, bool capturable = true) {
    const EnvSpec spec{
        .count = count, .observation_size = 1, .branches = {2}, .capturable = capturable};
    return fastest_acting(must(Plan::create(spec, small_options(), {})), path, device);
  };
  CHECK(acting(100, Path::kFused, at::kCUDA) == Acting::kInBatches);
  CHECK(acting(51, Path::kFused, at::kCUDA) == Acting::kInBatches);
  CHECK(acting(50, Path::kFused, at::kCUDA) == Acting::kBesideBatch);
  CHECK(acting(101, Path::kFused, at::kCUDA) == Acting::kBesideBatch);
  CHECK(acting(100, Path::kFused, at::kCPU) == Acting::kBesideBatch);
  CHECK(acting(100, Path::kGraph, at::kCUDA) == Acting::kInOrder);
  CHECK(acting(100, Path::kFused, at::kCUDA, /*capturable=*/false) == Acting::kInOrder);
}

// Curiosity allocates and multiplies within a graph's branch, while the monitor looks beside it.
ML_DEVICE_TEST("one long call trains as many short ones do") {
  const int count = GENERATE(30, 100);
  const bool is_curious = GENERATE(false, true);
  const auto trained = [&](int calls) {
    std::shared_ptr<Environment> env = std::make_shared<Matching>(count, std::vector{4, 2}, device);
    if (is_curious) env = must(with_curiosity(env, {.weight = 0.1F}, 1));
    Trainer trainer = must(Trainer::create(env, small_options(), {.path = Path::kFused}));
    for (int call = 0; call < calls; ++call) must(trainer.train(32 / calls));
    return must(trainer.checkpoint());
  };
  CHECK(trained(1) == trained(32));
}

ML_DEVICE_TEST("a million random actions are all legal, and even among those") {
  const auto env = std::make_shared<Matching>(6000, std::vector{4, 2}, device);
  env->reset();
  EpsilonGreedy exploration(*env, {.first = 1}, 9);
  const Accumulator rewards(env->buffers().earned);
  for (int step = 0; step < 170; ++step) {
    env->buffers().action.fill_(-1);
    exploration.explore();
    env->step();
    rewards.add();
    REQUIRE(env->buffers().action.min().item<int>() == 0);
  }
  CHECK(env->illegal_actions() == 0);
  // The first branch has 4 legal actions in one context and 3 in five; the second 1 or 2.
  const double chance = ((((1 / 4.0) + (5 / 3.0)) / 6) + 0.75) / 2;
  CHECK(rewards.take() / 170 == Approx(chance).margin(0.002));
}

ML_DEVICE_TEST("the monitors report with every kind of replay") {
  Options options = small_options();
  options.replay = GENERATE(Sampling::kUniform, Sampling::kProportional, Sampling::kRank);
  Trainer trainer =
      must(Trainer::create(std::make_shared<Matching>(30, std::vector{4, 2}, device), options));
  const Metrics metrics = must(trainer.train(20));
  CHECK(metrics.at("updates") == 2 * (20 - 4));
  CHECK(metrics.at("action_share.1.0") + metrics.at("action_share.1.1") == Approx(1));
  for (const char* name : {"q_mean", "q_deviation", "q.0.3", "action_gap", "gradient_norm"}) {
    CHECK(metrics.at(name) > 0);
  }
}

// One action, one state and weights that stay put: only the noise can change the loss.
ML_DEVICE_TEST("each update has noise of its own, also under graph replay") {
  class Still final : public Environment {
   public:
    explicit Still(Device device) : Environment({.observation_size = 1, .branches = {1}}, device) {}
    void reset() override { buffers().both_observations.fill_(1); }
    void step() override { buffers().terminated.fill_(1); }

   private:
    void declare_hidden(State& /*state*/) override {}
  };
  const Path path = GENERATE_COPY(from_range(test::paths_on(device)));
  const auto losses = [&](int updates, bool noisy) {
    const Options options{.noisy = noisy,
                          .warmup_steps = 0,
                          .batch = 1,
                          .updates = updates,
                          .optimizer = {.learning_rate = 1e-30F}};
    Trainer trainer =
        must(Trainer::create(std::make_shared<Still>(device), options, {.path = path}));
    must(trainer.train(1));
    std::set<double> seen;
    for (int iteration = 0; iteration < 4; ++iteration)
      seen.insert(must(trainer.train(1)).at("loss"));
    return seen;
  };
  CHECK(losses(2, /*noisy=*/false).size() == 1);
  std::set<double> all = losses(1, /*noisy=*/true);
  all.merge(losses(2, /*noisy=*/true));
  CHECK(all.size() == 8);
}

TEST_CASE("the loss weighs 1.2 when trending, 0.8 when ranging and 0.6 when volatile") {
  const EnvSpec spec{.observation_size = 1, .branches = {2}, .has_regimes = true};
  const auto weights = must(Plan::create(spec, {}, {})).replay().regime_weights;
  CHECK(weights[static_cast<int>(Regime::kTrending)] == 1.2F);
  CHECK(weights[static_cast<int>(Regime::kRanging)] == 0.8F);
  CHECK(weights[static_cast<int>(Regime::kVolatile)] == 0.6F);
}

TEST_CASE("a rate that is far too high is diagnosed as divergence") {
  Options options = small_options(Head::kScalar);
  options.trunk = {64, 64, 64};
  options.optimizer.learning_rate = 1;
  Trainer trainer =
      must(Trainer::create(std::make_shared<Matching>(30, std::vector{4, 2}, at::kCPU), options));
  must(trainer.train(5));
  CHECK(trainer.diagnosis().diverged);
}

ML_DEVICE_TEST("a reward that is not a number is a numerical error") {
  Trainer trainer =
      must(Trainer::create(std::make_shared<OneStep>(16, true, NAN, device), small_options(),
                           {.path = GENERATE(Path::kReference, Path::kFused)}));
  CHECK(kind_of(trainer.train(20).status()) == ErrorKind::kNumerical);
}

TEST_CASE("options that cannot work are refused with their key") {
  const auto create = [](const Options& options, Path path = Path::kAuto) {
    return Trainer::create(std::make_shared<OneStep>(16, true, 1, at::kCPU), options,
                           {.path = path});
  };
  const auto refusal = [&](const Options& options) {
    const Status status = create(options, Path::kFused).status();
    CHECK(kind_of(status) == ErrorKind::kConfiguration);
    return message_of(status);
  };
  CHECK_THAT(refusal({.trunk = {}}), Contains("dqn.trunk"));
  CHECK_THAT(refusal({.gamma = 1}), Contains("dqn.gamma"));
  CHECK_THAT(refusal({.n_step = 3, .replay_capacity = 47}), Contains("dqn.replay_capacity"));
  CHECK_THAT(refusal({.updates = 1000, .accumulation = 2}), Contains("dqn.accumulation"));
  CHECK_THAT(refusal({.stream_width = 20}), Contains("dqn.stream_width"));
  CHECK_THAT(refusal({.head = Head::kScalar, .cvar = 0.5F}),
             Contains("dqn.cvar clashes with dqn.head"));
  CHECK_THAT(refusal({.optimizer = {.weight_decay = 2000}}), Contains("weight_decay"));
  CHECK_THAT(refusal({.quantiles = 1, .cvar = 0.5F}),
             Contains("dqn.cvar clashes with dqn.quantiles"));
  CHECK_THAT(refusal({.target_quantiles = 4}),
             Contains("dqn.target_quantiles clashes with dqn.head"));
  CHECK_THAT(refusal({.noisy = false, .epsilon = 0, .final_epsilon = 0}),
             Contains("dqn.noisy=false clashes with dqn.epsilon"));
  CHECK_THAT(refusal({.regime_heads = true}), Contains("dqn.regime_heads clashes with env.name"));
  CHECK_THAT(refusal({.head = Head::kImplicitQuantile}),
             Contains("'fused'") && Contains("dqn.head"));
  CHECK(must(create({.stream_width = 20})).execution().path == Path::kReference);
}

TEST_CASE("a short span gets smaller sizes, which the options then hold") {
  const EnvSpec spec{.observation_size = 48, .branches = {5, 3, 3}};
  const auto recipe = entry().make_recipe(Domain::kMarket);
  OptionSet options;
  recipe->declare(options);
  const Sizing small = must(recipe->fit({.bars = 300, .spec = spec}));
  const Sizing large =
      must(entry().make_recipe(Domain::kMarket)->fit({.bars = 100'000, .spec = spec}));
  CHECK(large.warnings.empty());
  CHECK(small.steps < large.steps / 10);
  CHECK(small.environments < large.environments);
  CHECK(must(options.find("dqn.environments"))->text() == concat(small.environments));
  CHECK_THAT(must(recipe->fit({.bars = 100'000, .steps = 10, .spec = spec})).warnings.at(0),
             Contains("nothing is learned"));
}

}  // namespace
}  // namespace ml::dqn
