#include <numeric>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/env/control.hpp>
#include <ml/core/env/episodes.hpp>

#include "core/env/control_tasks.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;
using test::relative_error;

// Takes `actions`, of which only the last may end the episode.
template <class Task>
void check_path(ControlState state, const std::vector<int>& actions, bool ends,
                const std::vector<float>& expected) {
  for (const int& action : actions) {
    REQUIRE((&action == actions.data() || !Task::ends(state)));
    state = Task::next(state, action);
  }
  CHECK(Task::ends(state) == ends);
  std::vector<float> observed(Task::kObserved);
  Task::observe(state, observed.data());
  CHECK_THAT(observed, Catch::Matchers::Approx(expected).margin(2e-4));
}

TEST_CASE("CartPole and Acrobot move as in Gymnasium 1.4") {
  check_path<CartPole>({0.01F, -0.02F, 0.03F, 0.04F}, {1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1}, true,
                       {0.1842095F, 1.739871F, -0.2277136F, -2.732732F});
  check_path<Acrobot>({0.05F, -0.02F, 0.03F, 0.08F},
                      {2, 2, 2, 0, 0, 0, 0, 2, 2, 2, 2, 1, 0, 0, 0, 0, 2, 2, 2, 2}, false,
                      {0.9889312F, 0.148375F, 0.9908556F, -0.1349267F, -1.02314F, 1.976485F});
  check_path<Acrobot>({3, -2.5F, 11, 25}, {2}, false,
                      {0.9436854F, -0.3308443F, 0.3733571F, 0.9276877F, 12.56637F, -28.27433F});
}

TEST_CASE(
    "random actions keep the pole up as long as in Gymnasium, and a plain rule to the limit") {
  const auto env = must(make_cartpole({.count = 10'000}, at::kCPU));
  const std::vector<double> returns = must(episode_returns(*env, Random(1, Stream::kUser)));
  CHECK(std::reduce(returns.begin(), returns.end()) / 10'000 == Approx(22.3).margin(0.45));

  const PolicyLayer layer{.inputs = 4, .weight = {0, 0, 0, 0, 0.1F, 0.5F, 10, 2}, .bias = {0, 0}};
  const auto few = must(make_cartpole({.count = 5}, at::kCPU));
  CHECK(must(episode_returns(*few, Policy{4, {{layer}}, {.branches = {2}, .dueling = false}})) ==
        std::vector(5, 500.0));
  CHECK(few->buffers().truncated.all().item<bool>());
  CHECK_FALSE(few->buffers().terminated.any().item<bool>());
}

ML_DEVICE_TEST(
    "a control task steps alike on both devices, restarts by itself, and resets to new") {
  const auto make = GENERATE(make_cartpole, make_acrobot);
  const auto here = must(make({.count = 37, .seed = 4}, device));
  const auto host = must(make({.count = 37, .seed = 4}, at::kCPU));
  const at::Tensor first = host->buffers().observation.clone();
  for (int step = 0; step < 25; ++step) {
    for (const auto& env : {here, host}) {
      env->buffers().action.fill_(1 - (step / 15));
      env->step();
    }
    const EnvBuffers& io = host->buffers();
    REQUIRE(relative_error(here->buffers().both_observations, io.both_observations) < 1e-4);
    REQUIRE(here->buffers().terminated.cpu().equal(io.terminated));
    REQUIRE(io.observation.ne(io.final_observation).any(1).equal(io.terminated.ne(0)));
  }
  here->reset();
  CHECK(relative_error(here->buffers().observation, first) < 1e-6);
}

}  // namespace
}  // namespace ml
