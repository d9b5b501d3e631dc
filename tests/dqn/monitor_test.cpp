#include <ATen/ATen.h>

#include "dqn/learner_case.hpp"
#include "dqn/monitor.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"

namespace ml::dqn {
namespace {

// Its Q is its last bias, and of its 4 + 8 hidden units 3 fire.
LearnerSetup constant_network(Device device) {
  LearnerSetup setup = make_setup({.rows = 4,
                                   .shape = {.observation_size = 1,
                                             .branches = {3},
                                             .trunk = {4},
                                             .stream_width = 8,
                                             .points = 1,
                                             .head = Head::kScalar,
                                             .dueling = false}},
                                  device);
  setup.online.zero_();
  setup.gradient.zero_();
  setup.batch.reward.fill_(-1);
  setup.batch.next_mask.fill_(1);
  setup.network.layers().named(setup.online).at("trunk.0.bias").slice(0, 1).fill_(1);
  return setup;
}

void set_q(const LearnerSetup& setup, const std::vector<float>& values) {
  setup.network.layers().named(setup.online).at("advantage.0.bias").copy_(at::tensor(values));
}

ML_DEVICE_TEST("the monitor describes Q under the mask, every 500 updates") {
  const LearnerSetup setup = constant_network(device);
  Monitor monitor(setup, 1, 10);
  set_q(setup, {1, 5, 3});
  setup.batch.next_mask[0][1] = 0;
  setup.gradient[7] = INFINITY;
  const auto look = [&](int updates) {
    Metrics metrics;
    const Step finish = monitor.inspect(updates, metrics);
    setup.online.neg_();  // as training goes on
    finish();
    setup.online.neg_();
    return metrics;
  };
  CHECK(look(0).empty());
  const Metrics first = look(3);
  CHECK(first.at("q_mean") == Approx(4.5));
  CHECK(first.at("q_deviation") == Approx(std::sqrt(0.75)));
  CHECK(first.at("action_gap") == Approx(2));
  CHECK(first.at("q.0.2") == Approx(3));
  CHECK(first.at("action_share.0.1") == 0.75);
  CHECK(first.at("dead_units") == 0.75);
  CHECK(first.at("nonfinite_weights") == 0);
  CHECK(first.at("nonfinite_gradients") == 1);
  CHECK(look(499).empty());
  const Metrics second = look(640);
  CHECK((second.contains("q_mean") && !second.contains("dead_units")));
  CHECK(look(1000).contains("dead_units"));
}

TEST_CASE("Q far past what the rewards add up to is a warning, and then divergence") {
  const LearnerSetup setup = constant_network(at::kCPU);
  Monitor monitor(setup, 1, 10);
  int updates = 0;
  const auto diagnosis_at = [&](float size) {
    set_q(setup, {-size, -size, -size});
    Metrics metrics;
    monitor.inspect(updates += 500, metrics)();
    return monitor.diagnosis();
  };
  CHECK(diagnosis_at(19).warnings.empty());
  CHECK_THAT(diagnosis_at(21).warnings.at(0), Catch::Contains("Q is diverging"));
  CHECK_FALSE(diagnosis_at(99).diverged);
  CHECK(diagnosis_at(101).diverged);
  CHECK(monitor.diagnosis().warnings.size() == 1);
}

}  // namespace
}  // namespace ml::dqn
