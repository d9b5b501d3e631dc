#include <cmath>
#include <memory>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>
#include <ml/core/training/detail/action_monitor.hpp>
#include <ml/core/training/rollout.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"
#include "support/toy_envs.hpp"

namespace ml {
namespace {

using test::must;
using test::relative_error;

constexpr Random kRolloutRandom(21, Stream::kUser);
constexpr int kSteps = 9;
constexpr int kCount = 35;

// Plays back random [kSteps, kCount] tables. An observation is one number, its own value.
class Scripted final : public Environment {
 public:
  explicit Scripted(Device device)
      : Environment({.count = kCount, .observation_size = 1, .branches = {1}}, device) {}

  void reset() override { buffers().observation.copy_(states[0].unsqueeze(1)); }
  void step() override {
    const EnvBuffers& io = buffers();
    io.reward.copy_(rewards[step_]);
    io.terminated.copy_(terminated[step_]);
    io.truncated.copy_(truncated[step_]);
    io.final_observation.copy_(reached[step_].unsqueeze(1));
    io.observation.copy_(states[++step_].unsqueeze(1));
  }

  at::Tensor states = random_uniform({kSteps + 1, kCount}, -1, 1, kRolloutRandom, 0);
  at::Tensor rewards = random_uniform({kSteps, kCount}, -1, 1, kRolloutRandom, 1);
  at::Tensor terminated = random_uniform({kSteps, kCount}, 0, 1, kRolloutRandom, 2).lt(0.15);
  at::Tensor truncated = random_uniform({kSteps, kCount}, 0, 1, kRolloutRandom, 3).lt(0.15);
  at::Tensor reached =
      at::where(terminated | truncated, random_uniform({kSteps, kCount}, 5, 6, kRolloutRandom, 4),
                states.slice(0, 1));

 private:
  void declare_hidden(State& state) override { state.add("step", step_); }

  int step_ = 0;
};

// The lambda-return as its definition reads: a weighted mean of n-step returns, none of which
// passes an ending or the horizon.
double lambda_return(const Scripted& env, int first, int i, double gamma, double lambda) {
  double sum = 0;
  double discount = 1;
  double mean = 0;
  for (int step = first;; ++step) {
    const bool terminated = env.terminated[step][i].item<bool>();
    sum += discount * 2 * env.rewards[step][i].item<double>();
    discount *= gamma;
    const double n_step = sum + (terminated ? 0 : discount * env.reached[step][i].item<double>());
    const double weight = std::pow(lambda, step - first);
    if (terminated || env.truncated[step][i].item<bool>() || step + 1 == kSteps)
      return mean + (weight * n_step);
    mean += (1 - lambda) * weight * n_step;
  }
}

ML_DEVICE_TEST(
    "an advantage is the lambda-return less the value, from the TD error to the return") {
  const float lambda = GENERATE(0.0F, 0.7F, 1.0F);
  const auto env = std::make_shared<Scripted>(device);
  Rollout rollout = must(Rollout::create(
      env, {.horizon = kSteps, .gamma = 0.9F, .lambda = lambda, .reward_scale = 2}));
  rollout.collect([](const at::Tensor& observations) { return observations.repeat({1, 2}); });

  std::vector<double> returns(std::size_t{kSteps} * kCount);
  for (int row = 0; row < kSteps * kCount; ++row)
    returns[row] = lambda_return(*env, row / kCount, row % kCount, 0.9, lambda);
  const at::Tensor values = env->states.slice(0, 0, kSteps).flatten();
  CHECK(rollout.experience().value.cpu().equal(values));
  CHECK(relative_error(rollout.experience().target, at::tensor(returns)) < 1e-6);
  CHECK(relative_error(rollout.experience().advantage, at::tensor(returns) - values) < 1e-6);
  CHECK(rollout.rewards().take() == Approx(env->rewards.mean().item<double>()).margin(1e-6));
}

ML_DEVICE_TEST("a million sampled actions are legal, and as frequent as their probabilities") {
  const std::vector branches = {4, 2};
  const auto env = std::make_shared<test::Matching>(6000, branches, device);
  Rollout rollout = must(Rollout::create(env, {.horizon = 168}));
  const at::Tensor logits = at::tensor({0.0F, 1.0F, -1.0F, 2.0F, -3.0F, 3.0F, 0.0F}).to(device);
  const Actor actor = [&](const at::Tensor& observations) {
    return logits.expand({observations.size(0), -1});
  };
  rollout.collect(actor);
  CHECK(env->illegal_actions() == 0);

  // The last action is legal in one context of six.
  const Experience& rows = rollout.experience();
  const at::Tensor weights = logits.slice(0, 0, 4).cpu().exp();
  const at::Tensor others = weights * at::tensor({1, 1, 1, 0});
  const at::Tensor expected = 168'000 * ((weights / weights.sum()) + (5 * others / others.sum()));
  const at::Tensor counts = rows.action.select(1, 0).cpu().bincount();
  CHECK(((counts - expected).square() / expected).sum().item<double>() < 16.27);  // p = 0.001

  const Experience some = rows.narrow(0, 600);
  const Appraisal again = assess(actor(some.state), some, branches);
  CHECK((again.log_probability - some.log_probability).abs().max().item<double>() < 1e-6);
  // In context 0 each branch lacks its last action, which leaves the second no choice.
  const at::Tensor p = logits.slice(0, 0, 3).softmax(0);
  CHECK(again.entropy[0].item<double>() == Approx(-(p * p.log()).sum().item<double>()));
}

ML_DEVICE_TEST("each shuffle is a new order of whole rows, and puts a row anywhere alike") {
  const auto env = std::make_shared<Scripted>(device);
  Rollout rollout = must(Rollout::create(env, {.horizon = 2}));
  rollout.collect([](const at::Tensor& observations) { return observations.repeat({1, 2}); });
  const Experience& rows = rollout.experience();
  const Experience& mixed = rollout.shuffled();
  const at::Tensor places = at::zeros({2 * kCount});
  for (int round = 0; round < 700; ++round) {
    rollout.shuffle();
    const at::Tensor moves = mixed.value.unsqueeze(1).eq(rows.value).to(at::kFloat).cpu();
    REQUIRE(moves.sum(0).eq(1).all().item<bool>());
    REQUIRE(moves.mv(rows.target.cpu()).equal(mixed.target.cpu()));
    places.add_(moves.select(1, 0));
  }
  CHECK(mixed.state.flatten().equal(mixed.value));
  CHECK(((places - 10).square() / 10).sum().item<double>() < 111.1);  // p = 0.001
}

ML_DEVICE_TEST("a shuffle that leaves the states in place says where they are") {
  const auto shuffled = [&](bool shuffles_states) {
    Rollout rollout =
        must(Rollout::create(std::make_shared<Scripted>(device),
                             {.horizon = kSteps, .shuffles_states = shuffles_states}));
    rollout.collect([](const at::Tensor& observations) { return observations.repeat({1, 2}); });
    rollout.shuffle();
    return rollout.shuffled().narrow(7, 200);
  };
  const Experience moved = shuffled(true);
  const Experience left = shuffled(false);
  CHECK(left.state.index_select(0, left.state_row).equal(moved.state));
  CHECK(left.target.equal(moved.target));
}

ML_DEVICE_TEST("rows are standardised each on their own") {
  const at::Tensor rows =
      random_uniform({3, 2501}, 2, 7, kRolloutRandom, 9) * at::tensor({1, 100, 0}).unsqueeze(1);
  const at::Tensor result = rows.to(device, at::kFloat, false, /*copy=*/true);
  standardize_rows(result);
  CHECK(relative_error(result, (rows - rows.mean(1, true)) / (rows.std(1, false, true) + 1e-8)) <
        1e-5);
}

TEST_CASE("a policy has collapsed when it keeps to one action although it has a choice") {
  const auto warnings_after = [](int looks, const at::Tensor& action, const at::Tensor& mask) {
    ActionMonitor monitor({3});
    Metrics metrics;
    Diagnosis diagnosis;
    for (int look = 0; look < looks; ++look)
      monitor.inspect(action.view({-1, 1}), mask.to(at::kByte), metrics, diagnosis);
    CHECK(metrics.at("action_share.0.2") == action.eq(2).mean(at::kDouble).item<double>());
    return diagnosis.warnings.size();
  };
  const at::Tensor same = at::full({50}, 2, at::kInt);
  CHECK(warnings_after(4, same, at::ones({50, 3})) == 0);
  CHECK(warnings_after(20, same, at::ones({50, 3})) == 1);
  CHECK(warnings_after(20, same, at::tensor({0, 0, 1}).repeat({50, 1})) == 0);
  CHECK(warnings_after(20, at::arange(50).clamp_max(2), at::ones({50, 3})) == 0);
}

}  // namespace
}  // namespace ml
