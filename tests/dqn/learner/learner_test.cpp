#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/ops.hpp>

#include "dqn/learner/categorical.hpp"
#include "dqn/learner_case.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml::dqn {
namespace {

using test::must;
using test::relative_error;

// Algorithm 1 of Bellemare et al. (2017), which scatters, in fp64.
std::vector<double> scatter(const std::vector<float>& mass, double range, double reward,
                            double discount) {
  const auto last = static_cast<double>(mass.size() - 1);
  std::vector<double> projected(mass.size());
  for (std::size_t atom = 0; atom < mass.size(); ++atom) {
    const double value = reward + (discount * range * ((2 * static_cast<double>(atom) / last) - 1));
    const double position = (std::clamp(value, -range, range) + range) / (2 * range) * last;
    const double below = std::min(std::floor(position), last - 1);
    projected.at(static_cast<int>(below)) += mass[atom] * (below + 1 - position);
    projected.at(static_cast<int>(below) + 1) += mass[atom] * (position - below);
  }
  return projected;
}

TEST_CASE("the projection keeps the mass on atoms and past the ends, and the mean between") {
  const auto [atoms, range] =
      GENERATE(table<int, float>({{51, 53}, {51, 10}, {2, 1}, {200, 0.01F}}));
  const Support support{atoms, -range, 2 * range / static_cast<float>(atoms - 1)};
  const float discount = GENERATE(0.0F, 1e-30F, 0.01F, 0.5F, 0.97F, 1.0F);
  std::vector<float> mass(atoms);
  for (int atom = 0; atom < atoms; ++atom) mass[atom] = kRandom.uniform(0, atom);
  const float sum = std::accumulate(mass.begin(), mass.end(), 0.0F);
  for (float& share : mass) share /= sum;

  std::vector rewards = {0.0F, support.spacing, range, -range, 5 * range, -1e30F};
  for (int draw = 0; draw < 20; ++draw) rewards.push_back(0.5F * range * kRandom.normal(1, draw));
  for (const float reward : rewards) {
    CAPTURE(atoms, range, discount, reward);
    const std::vector<double> expected = scatter(mass, range, reward, discount);
    std::vector<float> all(atoms + 1, NAN);
    support.project_all(mass.data(), reward, discount, all.data());
    double total = 0;
    double mean_gap = 0;
    double worst = 0;
    for (int atom = 0; atom < atoms; ++atom) {
      const double projected = support.project(mass.data(), reward, discount, atom);
      const double value = support.lowest + (static_cast<double>(support.spacing) * atom);
      total += projected;
      mean_gap += (projected * value) - (mass[atom] * (reward + (discount * value)));
      worst = std::max(
          {worst, std::abs(projected - expected[atom]), std::abs(all[atom] - expected[atom])});
    }
    CHECK(total == Approx(1).margin(1e-6));
    CHECK(std::accumulate(all.begin(), all.end() - 1, 0.0) == Approx(1).margin(1e-6));
    CHECK(worst < 3e-5);
    if (std::abs(reward) + (discount * range) <= range) CHECK(std::abs(mean_gap) < 1e-6 * range);
  }
}

ML_DEVICE_TEST("the fused actions, loss, gradient and update agree with fp64 autograd") {
  Case sizes =
      GENERATE(Case{}, Case{.rows = 1, .shape = {1, {1, 2}, {1}, 8, 2, 1}},
               Case{.rows = 70, .shape = {7, {45}, {33, 17, 9}, 24, 37, 5}, .double_q = false},
               Case{.rows = 19, .shape = {9, {2, 7, 1, 4, 3, 6}, {64}, 8, 9, 2}},
               Case{.rows = 301, .shape = {48, {5, 3, 3}, {256, 256}, 128, 51, 10}});
  QShape& shape = sizes.shape;
  shape.head = GENERATE(Head::kCategorical, Head::kQuantile, Head::kScalar);
  if (shape.head == Head::kScalar) shape.points = 1;
  if (GENERATE(false, true)) {
    sizes.target = Target::kOwn;
    shape.cvar = shape.head == Head::kScalar ? 1 : 0.3F;
    shape.scale_trunk_gradient = true;
    shape.dueling = sizes.rows > 100;
    shape.noisy = sizes.rows > 30;
  }
  CAPTURE(sizes.rows, shape.head, sizes.target);
  const LearnerSetup exact = make_setup(sizes, at::kCPU, at::kDouble);
  run(exact, Path::kReference);
  const LearnerSetup fused = make_setup(sizes, device);
  run(fused, Path::kFused);

  CHECK(fused.env.action.cpu().equal(exact.env.action));
  CHECK(relative_error(fused.errors, exact.errors) < 1e-5);
  const auto expected = exact.network.layers().named(exact.gradient);
  for (const auto& [name, actual] : fused.network.layers().named(fused.gradient)) {
    CAPTURE(name);
    CHECK(relative_error(actual, expected.at(name)) < 1e-4);
  }

  // Adam's first step is rate * g / (|g| + epsilon).
  const at::Tensor before = fused.online.clone();
  Adam adam =
      must(Adam::create({fused.online}, {.learning_rate = {.first = 0.1F}, .epsilon = 1e-3F}));
  adam.gradients()[0].copy_(fused.gradient);
  adam.step();
  CHECK(relative_error(before - fused.online,
                       0.1 * exact.gradient / (exact.gradient.abs() + 1e-3)) < 1e-3);
}

void check_in_16_bits(Path path, Device device) {
  const Case sizes{.rows = 256, .shape = {48, {5, 3, 3}, {128, 128}, 64, 51, 10}};
  const LearnerSetup exact = make_setup(sizes, at::kCPU, at::kDouble);
  run(exact, Path::kReference);
  LearnerSetup rounded = make_setup(sizes, device);
  rounded.precision = GENERATE(Precision::kBf16, Precision::kFp16);
  run(rounded, path);
  CHECK(relative_error(rounded.errors, exact.errors) < 2e-3);
  CHECK(relative_error(rounded.gradient, exact.gradient) < 5e-2);
}

// Apart, so that tools/kernel-check can run the fused one without cuBLAS.
ML_DEVICE_TEST("in 16 bits the fused path stays near fp64") {
  check_in_16_bits(Path::kFused, device);
}

ML_DEVICE_TEST("in 16 bits the reference path stays near fp64") {
  check_in_16_bits(Path::kReference, device);
}

ML_DEVICE_TEST(
    "acting in a batch gives some environments their actions, and leaves the loss alone") {
  Case sizes{.rows = 70, .shape = {48, {5, 3, 7}, {64, 64}, 32, 21, 10}};
  sizes.shape.head = GENERATE(Head::kCategorical, Head::kQuantile);
  sizes.double_q = GENERATE(false, true);
  const Precision precision = GENERATE(Precision::kFp32, Precision::kBf16);
  const auto measured = [&](bool in_batch) {
    LearnerSetup setup = make_setup(sizes, device);
    setup.precision = precision;
    setup.env = make_setup({.rows = 100, .shape = sizes.shape}, device).env;
    const at::Tensor noise =
        random_uniform({kPasses + 1, setup.network.layers().noise_size()}, -1, 1, kRandom, 6)
            .to(device);
    if (in_batch) setup.acting_noise = noise[kPasses];
    const auto learner = make_fused_learner(setup);
    if (!in_batch) learner->act(noise[kPasses]);
    learner->forward(noise.narrow(0, 0, kPasses), /*first_acting=*/30);
    learner->backward(/*accumulate=*/false);
    return setup;
  };
  const LearnerSetup apart = measured(false);
  const LearnerSetup together = measured(true);
  CHECK(together.env.action.slice(0, 30).equal(apart.env.action.slice(0, 30)));
  CHECK(together.env.action.slice(0, 0, 30).eq(-1).all().item<bool>());
  CHECK(relative_error(together.errors, apart.errors) < 1e-6);
  CHECK(relative_error(together.gradient, apart.gradient) < 1e-6);
}

// Networks whose logits are their last biases, so that the loss can be worked out by hand.
// The atoms are -1, 0 and 1, and there are two branches of two actions.
struct ByHand {
  LearnerSetup setup;

  ByHand(Device device, Target target, bool double_q = true)
      : setup(make_setup(
            {.rows = 1, .shape = {1, {2, 2}, {1}, 8, 3, 1}, .target = target, .double_q = double_q},
            device)) {
    for (const at::Tensor& zeroed :
         {setup.online, setup.target, setup.batch.reward, setup.batch.action}) {
      zeroed.zero_();
    }
    for (const at::Tensor& one :
         {setup.batch.discount, setup.batch.weight, setup.batch.next_mask}) {
      one.fill_(1);
    }
    setup.loss_scale.fill_(setup.accumulation);
  }

  at::Tensor bias(const at::Tensor& flat, const std::string& layer) const {
    return setup.network.layers().named(flat).at(layer + ".bias");
  }
  void set(const at::Tensor& flat, const std::string& layer,
           const std::vector<float>& logits) const {
    bias(flat, layer).copy_(at::tensor(logits));
  }
  double error(Path path) const {
    run(setup, path, /*noise_size=*/0);
    return setup.errors.item<double>();
  }
};

ML_DEVICE_TEST("the online network chooses under the mask, and the target network scores") {
  const Path path = GENERATE(Path::kReference, Path::kFused);
  const Target target = GENERATE(Target::kOwn, Target::kShared);
  const ByHand by_hand(device, target);
  const LearnerSetup& setup = by_hand.setup;
  // Centred in their branch and with the value added, the first actions have the logits
  // (0, 0, 2) and (0, 0, 1). Online prefers the first action of each branch.
  by_hand.set(setup.online, "value", {0, 0, 0.5F});
  by_hand.set(setup.online, "advantage.0", {7, 7, 10, 7, 7, 7});
  by_hand.set(setup.online, "advantage.1", {0, 0, 1, 0, 0, 0});
  // The target network prefers the second, and is sure: -1 for the first and 1 for the second.
  for (const char* layer : {"advantage.0", "advantage.1"}) {
    by_hand.set(setup.target, layer, {60, 0, -60, -60, 0, 60});
  }
  const double first = std::log(2 + std::exp(2.0));
  const double second = std::log(2 + std::numbers::e);
  CHECK(by_hand.error(path) == Approx((first + second) / 2));

  // With its favourite illegal, the first branch's target moves to 1, or half of both branches'.
  setup.batch.next_mask[0][0] = 0;
  const double gained = target == Target::kOwn ? 2 : (0.5 * 2) + (0.5 * 1);
  CHECK(by_hand.error(path) == Approx((first + second - gained) / 2));
}

ML_DEVICE_TEST("without double Q the target network chooses for itself") {
  const ByHand by_hand(device, Target::kOwn, /*double_q=*/false);
  for (const char* layer : {"advantage.0", "advantage.1"}) {
    by_hand.set(by_hand.setup.online, layer, {0, 0, 1, 0, 0, -1});
    by_hand.set(by_hand.setup.target, layer, {60, 0, -60, -60, 0, 60});
  }
  CHECK(by_hand.error(GENERATE(Path::kReference, Path::kFused)) ==
        Approx(std::log(2 + std::numbers::e) - 1));
}

ML_DEVICE_TEST("a hopeless prediction costs 20, and keeps its whole gradient") {
  const ByHand by_hand(device, Target::kShared);
  const LearnerSetup& setup = by_hand.setup;
  by_hand.set(setup.online, "value", {200, 0, 0});
  setup.batch.reward.fill_(1);
  setup.batch.discount.zero_();
  setup.batch.weight.fill_(0.5);  // it scales the gradient, and not the error
  CHECK(by_hand.error(GENERATE(Path::kReference, Path::kFused)) == Approx(20).epsilon(1e-6));
  CHECK(relative_error(by_hand.bias(setup.gradient, "value"), at::tensor({0.5F, 0.0F, -0.5F})) <
        1e-6);
}

ML_DEVICE_TEST("with one legal action the loss is finite and that action is taken") {
  const LearnerSetup setup = make_setup({}, device);
  setup.env.mask.zero_();
  for (const int legal : {3, 5, 10}) setup.env.mask.select(1, legal).fill_(1);
  run(setup, GENERATE(Path::kReference, Path::kFused));
  CHECK(setup.env.action.cpu().eq(at::tensor({3, 0, 2})).all().item<bool>());
  CHECK(setup.errors.isfinite().all().item<bool>());
  CHECK(setup.gradient.isfinite().all().item<bool>());
}

TEST_CASE("scaling the trunk's gradient divides it by the streams, and leaves theirs") {
  const LearnerSetup plain = make_setup({}, at::kCPU);
  Case sizes;
  sizes.shape.scale_trunk_gradient = true;
  const LearnerSetup scaled = make_setup(sizes, at::kCPU);
  run(plain, Path::kReference);
  run(scaled, Path::kReference);
  const auto full = plain.network.layers().named(plain.gradient);
  for (const auto& [name, gradient] : scaled.network.layers().named(scaled.gradient)) {
    CHECK(relative_error(gradient * (name.starts_with("trunk") ? 4 : 1), full.at(name)) < 1e-6);
  }
}

}  // namespace
}  // namespace ml::dqn
