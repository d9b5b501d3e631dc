#include <ATen/ATen.h>

#include "ppo/monitor.hpp"
#include "support/catch.hpp"
#include "support/devices.hpp"

namespace ml::ppo {
namespace {

ML_DEVICE_TEST("the monitor's rows come from all of a long rollout") {
  constexpr int kRows = 40'000;
  const at::Tensor time = at::arange(kRows, at::device(device).dtype(at::kFloat)) / kRows;
  const at::Tensor quarter = (4 * time).floor();
  Monitor monitor({.count = 100, .observation_size = 1, .branches = {4}},
                  {.mask = at::ones({kRows, 4}, at::device(device).dtype(at::kByte)),
                   .action = quarter.to(at::kInt).unsqueeze(1),
                   .value = quarter / 4,
                   .target = time},
                  /*seed=*/GENERATE(0, 1, 2));
  Metrics metrics;
  monitor.inspect(metrics);
  for (int action = 0; action < 4; ++action)
    CHECK(metrics.at(concat("action_share.0.", action)) == Approx(0.25).margin(0.03));
  // What is left is uniform over a quarter of the range.
  CHECK(metrics.at("explained_variance") == Approx(15.0 / 16).margin(0.01));
}

}  // namespace
}  // namespace ml::ppo
