#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>
#include <ml/dqn/replay/replay.hpp>
#include <ml/dqn/replay/staging.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml::dqn {
namespace {

using test::must;

constexpr Random kReplayRandom(13, Stream::kUser);

// Feeds a replay transitions that name themselves: the state is step * envs + env, and the state
// that it reaches is that plus a half. Rewards and endings are random, and are kept to check with.
class Feed {
 public:
  Feed(int envs, const ReplayOptions& options, Device device)
      : replay(must(Replay::create({.count = envs, .observation_size = 1, .branches = {2}}, options,
                                   device))),
        envs_(envs),
        device_(device) {}

  void step(int count) {
    for (const int end = steps + count; steps < end; ++steps) {
      const at::Tensor names = at::arange(steps * envs_, (steps + 1) * envs_, at::kFloat);
      const at::Tensor ending = random_uniform({envs_}, 0, 1, kReplayRandom.fork(1), steps);
      rewards.push_back(random_uniform({envs_}, -1, 1, kReplayRandom, steps));
      terminated.push_back(ending.lt(0.15));
      truncated.push_back(ending.gt(0.85));
      const auto flags = [&](const at::Tensor& values) { return values.to(device_, at::kByte); };
      const EnvBuffers env{.observation = names.to(device_),
                           .regime = flags(names % 3),
                           .action = (names % 2).to(device_, at::kInt),
                           .reward = rewards.back().to(device_),
                           .terminated = flags(terminated.back()),
                           .truncated = flags(truncated.back()),
                           .final_observation = (names + 0.5).to(device_),
                           .final_mask = flags(at::stack({names % 251, names % 7}, 1)),
                           .final_regime = flags((names + 1) % 3)};
      replay.record_choice(env);
      replay.record_outcome(env);
    }
  }

  // The names of a new batch.
  at::Tensor sample() {
    replay.sample();
    return replay.batch().state.flatten().to(at::kLong).cpu();
  }

  // Draws a batch, and gives each of its transitions the error that goes with its name.
  void set_errors(const std::function<at::Tensor(const at::Tensor&)>& error_of) {
    replay.reprioritize(error_of(sample()).to(device_, at::kFloat));
  }

  Replay replay;
  int steps = 0;
  std::vector<at::Tensor> rewards;
  std::vector<at::Tensor> terminated;
  std::vector<at::Tensor> truncated;

 private:
  int envs_;
  Device device_;
};

ML_DEVICE_TEST("a window stays inside its episode and its environment, and behind the write head") {
  const auto [envs, slots, n_step] =
      GENERATE(table<int, int, int>({{1, 5, 3}, {35, 7, 4}, {3, 2, 2}, {33, 3, 1}}));
  CAPTURE(envs, slots, n_step);
  Feed feed(envs,
            {.capacity = (slots * envs) + envs - 1,
             .batch = 2 * slots * envs,
             .n_step = n_step,
             .gamma = 0.5F},
            device);
  feed.step(n_step - 1);
  feed.sample();
  CHECK(feed.replay.batch().weight.abs().sum().item<float>() == 0);

  while (feed.steps < 3 * slots) {
    feed.step(1);
    const at::Tensor names = feed.sample();
    const Batch& batch = feed.replay.batch();
    // With twice as many rows as transitions, every one that can be drawn is.
    const int oldest = std::max(feed.steps - slots, 0);
    REQUIRE(std::get<0>(at::_unique(names))
                .equal(at::arange(oldest * envs, (feed.steps - n_step + 1) * envs)));

    std::vector<float> expected;
    for (int row = 0; row < names.numel(); ++row) {
      const auto name = names[row].item<int>();
      const int env = name % envs;
      float reward = 0;
      float discount = 1;
      int step = name / envs;
      for (;; ++step) {
        reward += discount * feed.rewards[step][env].item<float>();
        discount *= feed.terminated[step][env].item<bool>() ? 0 : 0.5F;
        if (discount == 0 || feed.truncated[step][env].item<bool>() ||
            step == (name / envs) + n_step - 1)
          break;
      }
      const int last = (step * envs) + env;
      expected.insert(expected.end(),
                      {reward, discount, static_cast<float>(last) + 0.5F,
                       static_cast<float>(name % 2), static_cast<float>(last % 251),
                       static_cast<float>(name % 3), static_cast<float>((last + 1) % 3)});
    }
    const at::Tensor actual =
        at::stack({batch.reward, batch.discount, batch.next_state.flatten(), batch.action.flatten(),
                   batch.next_mask.select(1, 0), batch.regime, batch.next_regime},
                  1);
    REQUIRE(actual.cpu().flatten().equal(at::tensor(expected)));
  }
}

ML_DEVICE_TEST("rows of any width come back whole") {
  constexpr int kEnvs = 45;
  const int width = GENERATE(24, 25, 64, 131);
  const EnvSpec spec{.count = kEnvs, .observation_size = width, .branches = {width}};
  Replay replay =
      must(Replay::create(spec, {.capacity = kEnvs, .batch = kEnvs, .n_step = 1}, device));
  const at::Tensor rows = at::arange(kEnvs * width, at::kFloat).view({kEnvs, width}).to(device);
  const at::Tensor none = at::zeros({kEnvs}, rows.options().dtype(at::kByte));
  const EnvBuffers env{.observation = rows,
                       .regime = none,
                       .action = none.to(at::kInt),
                       .reward = none.to(at::kFloat),
                       .terminated = none,
                       .truncated = none,
                       .final_observation = -rows,
                       .final_mask = (rows % 251).to(at::kByte),
                       .final_regime = none};
  replay.record_choice(env);
  replay.record_outcome(env);
  replay.sample();  // each row is drawn from its own equal part of the priorities
  CHECK(replay.batch().state.equal(env.observation));
  CHECK(replay.batch().next_state.equal(env.final_observation));
  CHECK(replay.batch().next_mask.equal(env.final_mask));
}

ML_DEVICE_TEST("frequencies follow error^alpha, and weights undo that") {
  constexpr int kStored = 100;
  const float alpha = GENERATE(0.0F, 0.6F);
  Feed feed(20,
            {.capacity = 200,
             .batch = 23,
             .alpha = alpha,
             .beta = {.first = 0.5F},
             .regime_weights = {0.8F, 1.2F, 0.6F}},
            device);
  feed.step(kStored / 20);
  const auto error_of = [](const at::Tensor& names) { return 0.1 * (1 + names * 37 % 50); };
  for (int round = 0; round < 200; ++round) feed.set_errors(error_of);

  const at::Tensor priorities = error_of(at::arange(kStored)).pow(alpha);
  CHECK(feed.replay.total_priority() == Approx(priorities.sum().item<double>()));
  const at::Tensor counts = at::zeros({kStored});
  for (int round = 0; round < 2000; ++round) counts.add_(feed.sample().bincount({}, kStored));
  const at::Tensor expected = priorities / priorities.sum() * counts.sum();
  CHECK(((counts - expected).square() / expected).sum().item<double>() < 148.2);  // p = 0.001

  const at::Tensor names = feed.sample();
  const at::Tensor importance = priorities.index({names}).pow(-0.5);
  const at::Tensor regime = at::tensor({0.8F, 1.2F, 0.6F}).index({names % 3});
  CHECK(test::relative_error(feed.replay.batch().weight, importance / importance.max() * regime) <
        1e-5);
}

ML_DEVICE_TEST("a priority of 0.01 behind 2^20 ones keeps its share") {
  constexpr int kOnes = 1 << 20;
  constexpr int kSmall = 1 << 13;  // enough of them to count their draws
  Feed feed(kSmall, {.capacity = kOnes + kSmall, .batch = kOnes / 16, .alpha = 1}, device);
  feed.step((kOnes / kSmall) + 1);
  const auto error_of = [](const at::Tensor& names) {
    return at::where(names < kOnes, 1.0, 0.01) - 1e-6;
  };
  const double total = kOnes + (0.01 * kSmall);
  for (int round = 0; round < 200 && feed.replay.total_priority() > total + 0.1; ++round) {
    feed.set_errors(error_of);
  }
  REQUIRE(feed.replay.total_priority() == Approx(total).epsilon(0).margin(0.01));

  double drawn = 0;
  for (int round = 0; round < 20; ++round) drawn += feed.sample().ge(kOnes).sum().item<double>();
  CHECK(drawn == Approx(20.0 * kOnes / 16 * 0.01 * kSmall / total).margin(6));
}

ML_DEVICE_TEST("the total does not drift, and a transition drawn twice gets its last error") {
  Feed feed(5, {.capacity = 15, .batch = 64, .alpha = 1}, device);
  feed.step(3);
  for (int round = 0; round < 500; ++round) {
    feed.set_errors(
        [&](const at::Tensor&) { return random_uniform({64}, -8, 8, kReplayRandom, round).exp(); });
  }
  for (int round = 0; round < 50; ++round)
    feed.set_errors([](const at::Tensor&) { return at::zeros({64}); });
  REQUIRE(feed.replay.total_priority() == 15 * 0x1p-20);

  std::map<int, double> last;
  feed.set_errors([&](const at::Tensor& names) {
    for (int row = 0; row < 64; ++row) last[names[row].item<int>()] = 100 - row;
    return 100 - at::arange(64);
  });
  double expected = 0;
  for (const auto& [name, priority] : last) expected += priority;
  CHECK(feed.replay.total_priority() == Approx(expected));
}

ML_DEVICE_TEST("a new transition gets the highest priority so far, and beta anneals") {
  Feed feed(1,
            {.capacity = 9, .batch = 64, .alpha = 1, .beta = {.first = 0, .last = 1, .steps = 4}},
            device);
  feed.step(2);
  feed.set_errors([](const at::Tensor& names) { return 1 + (3 * names); });
  feed.step(1);
  CHECK(feed.replay.total_priority() == Approx(1 + 4 + 4));
  for (const double beta : {0.25, 0.5, 0.75, 1.0, 1.0}) {
    feed.sample();
    CHECK(feed.replay.batch().weight.min().item<double>() == Approx(std::pow(4, -beta)));
  }
}

ML_DEVICE_TEST("by rank, frequencies follow rank^-alpha under any increasing map of the errors") {
  constexpr int kStored = 100;
  const auto ranks_of = [](const at::Tensor& names) { return 1 + (names * 37 % kStored); };
  const auto counts_under = [&](const std::function<at::Tensor(const at::Tensor&)>& map) {
    Feed feed(20, {.capacity = 200, .batch = 23, .alpha = 0.7F, .by_rank = true}, device);
    feed.step(kStored / 20);
    for (int round = 0; round < 200; ++round) {
      feed.set_errors([&](const at::Tensor& names) { return map(ranks_of(names).reciprocal()); });
      if (round % 20 == 19) feed.replay.rerank();
    }
    at::Tensor counts = at::zeros({kStored});
    for (int round = 0; round < 1000; ++round) {
      feed.set_errors([&](const at::Tensor& names) {
        counts.add_(names.bincount({}, kStored));
        return map(ranks_of(names).reciprocal());
      });
    }
    return counts;
  };
  const at::Tensor counts = counts_under([](const at::Tensor& errors) { return errors; });
  const at::Tensor priorities = ranks_of(at::arange(kStored)).pow(-0.7);
  const at::Tensor expected = priorities / priorities.sum() * counts.sum();
  CHECK(((counts - expected).square() / expected).sum().item<double>() < 148.2);  // p = 0.001
  CHECK(counts_under([](const at::Tensor& errors) { return (30 * errors).exp(); }).equal(counts));
}

ML_DEVICE_TEST("transitions staged on the host arrive as if they had come in batches") {
  const ReplayOptions options{.capacity = 30, .batch = 64, .n_step = 2, .gamma = 0.5F};
  Feed feed(3, options, device);
  feed.step(11);
  Feed staged(3, options, device);
  Staging staging(staged.replay, {.count = 3, .observation_size = 1, .branches = {2}}, /*steps=*/4);
  for (int name = 0; name < 33; ++name) {
    const std::array state = {static_cast<float>(name)};
    const std::array reached = {state[0] + 0.5F};
    const std::array action = {name % 2};
    const std::array mask = {static_cast<std::uint8_t>(name), static_cast<std::uint8_t>(name % 7)};
    CHECK(kind_of(staging.add({.state = state, .action = std::array{2}, .next_state = reached})) ==
          ErrorKind::kShape);
    must(staging.add({state, action, feed.rewards[name / 3][name % 3].item<float>(),
                      feed.terminated[name / 3][name % 3].item<bool>(),
                      feed.truncated[name / 3][name % 3].item<bool>(), reached, mask,
                      static_cast<Regime>(name % 3), static_cast<Regime>((name + 1) % 3)}));
    if (name == 7 || name == 32) staging.flush();  // the first in the middle of a step
  }
  CHECK(staged.sample().equal(feed.sample()));
  for (const auto member : {&Batch::action, &Batch::reward, &Batch::discount, &Batch::next_state,
                            &Batch::next_mask, &Batch::regime, &Batch::next_regime}) {
    CHECK((staged.replay.batch().*member).equal(feed.replay.batch().*member));
  }
}

}  // namespace
}  // namespace ml::dqn
