#pragma once

#include <cstdint>
#include <memory>

#include <ml/base/status.hpp>
#include <ml/core/env/environment.hpp>

// Two classic control tasks with published scores, against which a learner can be checked. They
// follow Gymnasium's CartPole-v1 and Acrobot-v1, and truncate an episode after 500 steps.
namespace ml {

struct ControlOptions {
  int count = 16;
  std::uint64_t seed = 0;
};

// Push a cart left or right. Each step earns 1, until the pole falls or the cart leaves the track.
Result<std::shared_ptr<Environment>> make_cartpole(const ControlOptions& options, Device device);

// Twist the joint between two hanging links. Each step costs 1, until the tip swings high enough.
Result<std::shared_ptr<Environment>> make_acrobot(const ControlOptions& options, Device device);

}  // namespace ml
