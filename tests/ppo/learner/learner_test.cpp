#include <cmath>
#include <numbers>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/env/market_env.hpp>
#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/tensor/ops.hpp>

#include "ppo/learner/learner.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/markets.hpp"
#include "support/results.hpp"

namespace ml::ppo {
namespace {

using test::must;
using test::relative_error;

constexpr Random kRandom(17, Stream::kUser);

struct Case {
  int rows;
  int inputs;
  std::vector<int> branches;
  std::vector<int> widths;  // the last is the actions and the value
  float value_clip = INFINITY;
};

// Ratios and values lie on both sides of their clips, and a third of the other actions are illegal.
Experience random_rows(const Case& sizes) {
  const auto uniform = [&](float low, float high, int step) {
    return random_uniform({sizes.rows}, low, high, kRandom, step);
  };
  const at::Tensor action =
      (random_uniform({sizes.rows, std::ssize(sizes.branches)}, 0, 1, kRandom, 0) *
       at::tensor(sizes.branches))
          .to(at::kLong);
  std::vector<at::Tensor> masks;
  at::Tensor log_probability = uniform(-0.5F, 0.5F, 1);
  for (const int size : sizes.branches) {
    const at::Tensor taken = at::one_hot(action.select(1, std::ssize(masks)), size);
    masks.push_back(random_uniform({sizes.rows, size}, 0, 1, kRandom, 9 + masks.size())
                        .gt(0.33)
                        .logical_or(taken));
    log_probability -= masks.back().sum(1).log();
  }
  return {.state = random_uniform({sizes.rows, sizes.inputs}, -1, 1, kRandom, 2),
          .mask = at::cat(masks, 1).to(at::kByte),
          .action = action.to(at::kInt),
          .log_probability = log_probability,
          .value = uniform(-1, 1, 3),
          .advantage = uniform(-2, 2, 4),
          .target = uniform(-2, 2, 5)};
}

struct Found {
  at::Tensor gradient;
  at::Tensor statistics;
};

// The reference runs in fp64.
Found differentiate(const Case& sizes, Path path, Device device,
                    Precision precision = Precision::kFp32, Kernels asked = Kernels::kAuto) {
  const auto floats = at::device(device).dtype(path == Path::kFused ? at::kFloat : at::kDouble);
  const Network network(sizes.inputs, trunk_stages(sizes.inputs, sizes.widths));
  const at::Tensor parameters =
      network.initialize(kRandom).to(floats).requires_grad_(path != Path::kFused);
  parameters.mutable_grad() = at::full_like(parameters, NAN);
  LearnerSetup setup{.spec = {.observation_size = sizes.inputs, .branches = sizes.branches},
                     .objective = {0.2F, sizes.value_clip, 0.7F, 0.3F},
                     .rows = sizes.rows,
                     .accumulation = 2,
                     .gradients = {parameters.grad()},
                     .loss_scale = at::full({}, 1024, floats)};
  setup.statistics = at::zeros({2, setup.blocks(), kStatistics}, floats);
  const Kernels kernels =
      must(choose_kernels(asked, network, precision, device, /*has_perceptron_learner=*/true));
  const auto learner = path == Path::kFused
                           ? make_fused_learner(setup, network, parameters, precision, kernels)
                           : make_reference_learner(setup, [&](const at::Tensor& x) {
                               return network.forward(parameters, x)[0];
                             });
  Experience rows = random_rows(sizes);
  for (at::Tensor* column : {&rows.state, &rows.mask, &rows.action, &rows.log_probability,
                             &rows.value, &rows.advantage, &rows.target}) {
    *column = column->is_floating_point() ? column->to(floats) : column->to(device);
  }
  learner->forward(rows, 0);
  learner->backward(/*accumulate=*/false);
  rows.advantage = rows.advantage.flip(0);
  if (path == Path::kFused && kernels == Kernels::kPerceptron) {
    rows.state = rows.state.flip(0);
    rows.state_row = at::arange(sizes.rows, rows.action.options()).flip(0);
  }
  learner->forward(rows, 1);
  learner->backward(/*accumulate=*/true);
  return {parameters.grad(), setup.statistics.sum(1)};
}

ML_DEVICE_TEST("the fused loss, its statistics and its gradient agree with fp64 autograd") {
  const Case sizes =
      GENERATE(Case{1, 1, {2}, {3}}, Case{131, 7, {2, 7, 1, 4}, {33, 17, 15}, 0.3F},
               Case{1031, 48, {5, 3, 3}, {256, 256, 12}, 0.3F}, Case{300, 48, {45}, {64, 46}});
  CAPTURE(sizes.rows);
  const Found exact = differentiate(sizes, Path::kReference, at::kCPU);
  const Found fused = differentiate(sizes, Path::kFused, device);
  CHECK(relative_error(fused.gradient, exact.gradient) < 1e-4);
  for (int statistic = 0; statistic < kStatistics; ++statistic) {
    CHECK(relative_error(fused.statistics.select(1, statistic),
                         exact.statistics.select(1, statistic)) < 1e-4);
  }
}

ML_DEVICE_TEST("in 16 bits the fused gradient and statistics stay near fp64") {
  // On Hopper all but the last keep their weights in shared memory.
  const Case sizes = GENERATE(
      Case{9001, 48, {5, 3, 3}, {256, 256, 12}},
      Case{40'001, 55, {2, 7, 1, 5}, {70, 200, 16}, 0.3F}, Case{1500, 3, {4}, {136, 30, 5}, 0.3F},
      Case{2000, 57, {4}, {64, 64, 5}}, Case{40'001, 88, {5, 3, 3}, {256, 256, 12}},
      Case{1300, 71, {4}, {200, 72, 5}}, Case{2000, 89, {4}, {64, 64, 5}});
  const Found exact = differentiate(sizes, Path::kReference, at::kCPU);
  const Network network(sizes.inputs, trunk_stages(sizes.inputs, sizes.widths));
  const auto expected = network.named(exact.gradient);
  const Kernels kernels = GENERATE(Kernels::kAuto, Kernels::kGeneric);
  for (const Precision precision : {Precision::kBf16, Precision::kFp16}) {
    CAPTURE(sizes.rows, name_of(precision), name_of(kernels));
    const Found rounded = differentiate(sizes, Path::kFused, device, precision, kernels);
    CHECK(relative_error(rounded.gradient, exact.gradient) < 3e-2);
    CHECK(relative_error(rounded.statistics, exact.statistics) < 2e-3);
    for (const auto& [name, actual] : network.named(rounded.gradient)) {
      CAPTURE(name);
      CHECK(relative_error(actual, expected.at(name)) <
            (precision == Precision::kFp16 ? 3e-2 : 1e-1));
    }
  }
}

ML_DEVICE_TEST("a fused rollout holds what its actions give in a second market, and in fp64") {
  constexpr int kHorizon = 21;
  const auto [count, router, extra] = GENERATE(table<int, bool, int>(
      {{1, false, 0}, {203, false, 0}, {64, true, 0}, {203, false, 40}, {70, true, 11}}));
  const Bars bars = test::thin_bars(900);
  BarColumns columns(extra);
  for (int at = 0; at < extra; ++at) {
    columns[at].name = concat("extra_", at);
    for (std::size_t bar = 0; bar < bars.size(); ++bar)
      columns[at].values.push_back(kRandom.normal(bar, at));
  }
  const Span span = must(whole_span(std::ssize(bars)));
  const Market market =
      must(Market::create(bars, must(compute_features(bars, {}, columns)), {}, span));
  const auto make_env =
      [&, options = MarketEnvOptions{.count = count, .episode_bars = 8, .router = router}] {
        return must(MarketEnv::create(market, span, options, device));
      };
  const auto env = make_env();
  const EnvSpec& spec = env->spec();
  const Network network(spec.observation_size,
                        trunk_stages(spec.observation_size, {256, 200, spec.actions() + 1}));
  const at::Tensor parameters = network.initialize(kRandom);
  const auto exact = [&](const at::Tensor& states) {
    return network.forward(parameters.to(at::kDouble), states.cpu().to(at::kDouble))[0];
  };
  Rollout rollout = must(Rollout::create(env, {.horizon = kHorizon, .gamma = 0.5F, .lambda = 0}));
  const Kernels kernels = must(choose_kernels(Kernels::kAuto, network, Precision::kFp16, device,
                                              /*has_perceptron_learner=*/true));
  make_fused_learner({.spec = spec, .rows = 2}, network, parameters.to(device), Precision::kFp16,
                     kernels)
      ->collect(rollout);

  const auto second = make_env();
  const EnvBuffers& io = second->buffers();
  for (std::int64_t step = 0; step < kHorizon; ++step) {
    Experience rows = rollout.experience().narrow(step * count, count);
    REQUIRE(rows.state.allclose(io.observation, 1e-5, 1e-5));
    REQUIRE(rows.mask.equal(io.mask));
    io.action.copy_(rows.action);
    second->step();
    rows.mask = rows.mask.cpu();
    rows.action = rows.action.cpu();
    const Appraisal expected = assess(exact(rows.state), rows, spec.branches);
    const at::Tensor following =
        exact(io.final_observation).select(1, -1) * io.terminated.cpu().eq(0);
    const auto is_near = [](const at::Tensor& actual, const at::Tensor& wanted) {
      return actual.cpu().to(at::kDouble).allclose(wanted, 0, 1e-2);
    };
    CHECK(is_near(rows.log_probability, expected.log_probability));
    CHECK(is_near(rows.value, expected.value));
    CHECK(is_near(rows.target, io.reward.cpu() + 0.5 * following));
  }
}

TEST_CASE("the objective is the paper's, on rows worked out by hand") {
  const at::Tensor outputs = at::tensor({0.0, 0.0, 1.0}).repeat({4, 1}).requires_grad_();
  outputs.mutable_grad() = at::zeros_like(outputs);
  const LearnerSetup setup{.spec = {.branches = {2}},
                           .objective = {.clip = 0.2F, .value_clip = 0.5F, .value_weight = 1},
                           .rows = 4,
                           .gradients = {outputs.grad()},
                           .loss_scale = at::full({}, 4.0),
                           .statistics = at::zeros({1, 1, kStatistics})};
  const auto learner =
      make_reference_learner(setup, [&](const at::Tensor&) { return outputs.alias(); });
  learner->forward({.mask = at::ones({4, 2}),
                    .action = at::zeros({4, 1}, at::kInt),
                    .log_probability = (0.5 / at::tensor({2.0, 2.0, 0.5, 0.5})).log(),
                    .value = at::tensor({0.0, 0.0, 1.0, 1.0}),
                    .advantage = at::tensor({1.0, -1.0, 1.0, -1.0}),
                    .target = at::tensor({3.0, -1.0, 1.0, 2.0})},
                   0);
  learner->backward(/*accumulate=*/false);
  // A clip stops the gradient only where the move was a gain.
  CHECK(relative_error(outputs.grad().select(1, 0), at::tensor({0.0, 1.0, -0.25, 0.0})) < 1e-6);
  CHECK(relative_error(outputs.grad().select(1, 2), at::tensor({0.0, 4.0, 0.0, -2.0})) < 1e-6);
  CHECK(relative_error(setup.statistics.flatten(), at::tensor({-1.2 + 2 - 0.5 + 0.8, 6.25 + 4 + 1,
                                                               4 * std::numbers::ln2, 1.0, 4.0})) <
        1e-6);
}

}  // namespace
}  // namespace ml::ppo
