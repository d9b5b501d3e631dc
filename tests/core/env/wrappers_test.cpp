#include <memory>
#include <vector>

#include <ATen/ATen.h>
#include <torch/optim/adam.h>

#include <ml/core/device/graph.hpp>
#include <ml/core/env/market_env.hpp>
#include <ml/core/env/wrappers.hpp>
#include <ml/core/nn/network.hpp>

#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"
#include "support/toy_envs.hpp"

namespace ml {
namespace {

using test::Matching;
using test::must;

ML_DEVICE_TEST("joint actions count the last branch fastest, and are legal where all parts are") {
  const auto inner = std::make_shared<Matching>(6, std::vector{3, 2}, device);
  const auto joint = must(with_joint_actions(inner));
  joint->reset();
  REQUIRE(joint->spec().branches == std::vector{6});
  joint->buffers().action.copy_(at::arange(6).unsqueeze(1));
  joint->step();
  CHECK(inner->buffers().action.cpu().flatten().equal(
      at::tensor({0, 0, 0, 1, 1, 0, 1, 1, 2, 0, 2, 1})));
  const at::Tensor parts = inner->buffers().final_mask;
  const at::Tensor both =
      (parts.slice(1, 0, 3).unsqueeze(2) * parts.slice(1, 3).unsqueeze(1)).flatten(1);
  CHECK(joint->buffers().final_mask.equal(both));
  CHECK(joint->buffers().mask.equal(both));
  CHECK_THAT(
      message_of(
          with_joint_actions(std::make_shared<Matching>(1, std::vector(13, 2), device)).status()),
      Catch::Contains("8192 combinations"));
}

ML_DEVICE_TEST(
    "curiosity is a bonus that fades with learning, and is never part of what is earned") {
  const auto plain = std::make_shared<Matching>(12, std::vector{3}, device);
  const auto curious = must(with_curiosity(std::make_shared<Matching>(12, std::vector{3}, device),
                                           {.weight = 2, .width = 32, .learning_rate = 0.01F}, 1));
  plain->reset();
  curious->reset();
  const Step step = captured(device, [&] { curious->step(); });
  std::vector<double> bonuses;
  for (int turn = 0; turn < 60; ++turn) {
    step();
    plain->step();
    REQUIRE(curious->buffers().earned.equal(plain->buffers().reward));
    bonuses.push_back((curious->buffers().reward - plain->buffers().reward).min().item<double>());
  }
  CHECK(bonuses.front() > 0.3);  // a one-hot state moves by 2 in 6 numbers
  CHECK(bonuses.back() < 0.01);
  CHECK(bonuses.back() >= 0);
}

ML_DEVICE_TEST("curiosity learns as autograd and LibTorch's Adam do in fp64") {
  const auto plain = std::make_shared<Matching>(13, std::vector{3, 2}, at::kCPU);
  const auto curious =
      must(with_curiosity(std::make_shared<Matching>(13, std::vector{3, 2}, device),
                          {.weight = 1, .width = 11, .learning_rate = 0.01F}, 4));
  plain->reset();
  curious->reset();
  const EnvBuffers& io = plain->buffers();
  const int observed = plain->spec().observation_size;
  const Network network(observed + 5, trunk_stages(observed + 5, {11, observed}));
  const at::Tensor parameters =
      network.initialize(Random(4, Stream::kCuriosity)).to(at::kDouble).requires_grad_();
  torch::optim::Adam adam({parameters}, 0.01);
  for (int turn = 0; turn < 5; ++turn) {
    io.action.copy_((at::arange(13) + turn).remainder(2).unsqueeze(1));
    curious->buffers().action.copy_(io.action);
    const at::Tensor action = io.action.to(at::kLong);
    const at::Tensor before = io.observation.to(at::kDouble);
    const at::Tensor input = at::cat(
        {before, at::one_hot(action.select(1, 0), 3), at::one_hot(action.select(1, 1), 2)}, 1);
    plain->step();
    curious->step();
    const at::Tensor errors =
        (before + network.forward(parameters, input)[0] - io.final_observation).square().mean(1);
    CHECK(test::relative_error(curious->buffers().reward.cpu() - io.reward,
                               plain->spec().typical_reward * errors.detach()) < 1e-5);
    adam.zero_grad();
    errors.mean().backward();
    adam.step();
  }
}

TEST_CASE("the memory of curiosity and of the market adds up in either order") {
  const auto market = [](const MemoryBudget& budget) {
    return MarketEnv::budget_after(budget, 1000, 48);
  };
  const auto curious = [](const MemoryBudget& budget) {
    return budget_after_curiosity(
        budget, {.weight = 1}, {.count = 1, .observation_size = 48, .branches = {5, 3}}, at::kCPU);
  };
  const std::int64_t both = market({}).of_environments(64) + curious({}).of_environments(64);
  CHECK(curious(market({})).of_environments(64) == both);
  CHECK(market(curious({})).of_environments(64) == both);
}

ML_DEVICE_TEST("an environment on the host looks the same from another device") {
  const auto inner = std::make_shared<Matching>(7, std::vector{3, 2}, at::kCPU);
  const auto host = must(with_curiosity(inner, {.weight = 1}, 0));
  const auto mirror = must(on_device(host, device));
  mirror->reset();
  mirror->buffers().action.fill_(1);
  mirror->step();
  CHECK_FALSE(mirror->spec().capturable);
  CHECK(inner->buffers().action.eq(1).all().item<bool>());
  using B = EnvBuffers;
  for (const auto member :
       {&B::observation, &B::mask, &B::regime, &B::reward, &B::earned, &B::terminated,
        &B::truncated, &B::final_observation, &B::final_mask, &B::final_regime}) {
    CHECK((mirror->buffers().*member).device() == device);
    CHECK((mirror->buffers().*member).cpu().equal(host->buffers().*member));
  }
}

}  // namespace
}  // namespace ml
