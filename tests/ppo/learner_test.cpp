#include <cmath>
#include <numbers>
#include <vector>

#include <ATen/ATen.h>
#include <catch2/catch.hpp>

#include <ml/core/tensor/ops.hpp>

#include "ppo/learner/learner.hpp"
#include "support/devices.hpp"

namespace ml::ppo {
namespace {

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
                    Precision precision = Precision::kFp32) {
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
  const auto learner = path == Path::kFused
                           ? make_fused_learner(setup, network, parameters, precision)
                           : make_reference_learner(setup, [&](const at::Tensor& x) {
                               return network.forward(parameters, x)[0];
                             });
  Experience rows = random_rows(sizes);
  for (at::Tensor* column : {&rows.state, &rows.mask, &rows.action, &rows.log_probability,
                             &rows.value, &rows.advantage, &rows.target}) {
    *column = column->is_floating_point() ? column->to(floats) : column->to(device);
  }
  learner->differentiate(rows, 0);
  rows.advantage = rows.advantage.flip(0);
  learner->differentiate(rows, 1);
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

ML_DEVICE_TEST("in 16 bits the fused gradient stays near fp64") {
  const Case sizes{.rows = 9001, .inputs = 48, .branches = {5, 3, 3}, .widths = {256, 256, 12}};
  const Found rounded =
      differentiate(sizes, Path::kFused, device, GENERATE(Precision::kBf16, Precision::kFp16));
  CHECK(relative_error(rounded.gradient,
                       differentiate(sizes, Path::kReference, at::kCPU).gradient) < 3e-2);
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
  make_reference_learner(setup, [&](const at::Tensor&) { return outputs.alias(); })
      ->differentiate({.mask = at::ones({4, 2}),
                       .action = at::zeros({4, 1}, at::kInt),
                       .log_probability = (0.5 / at::tensor({2.0, 2.0, 0.5, 0.5})).log(),
                       .value = at::tensor({0.0, 0.0, 1.0, 1.0}),
                       .advantage = at::tensor({1.0, -1.0, 1.0, -1.0}),
                       .target = at::tensor({3.0, -1.0, 1.0, 2.0})},
                      0);
  // A clip stops the gradient only where the move was a gain.
  CHECK(relative_error(outputs.grad().select(1, 0), at::tensor({0.0, 1.0, -0.25, 0.0})) < 1e-6);
  CHECK(relative_error(outputs.grad().select(1, 2), at::tensor({0.0, 4.0, 0.0, -2.0})) < 1e-6);
  CHECK(relative_error(setup.statistics.flatten(), at::tensor({-1.2 + 2 - 0.5 + 0.8, 6.25 + 4 + 1,
                                                               4 * std::numbers::ln2, 1.0, 4.0})) <
        1e-6);
}

}  // namespace
}  // namespace ml::ppo
