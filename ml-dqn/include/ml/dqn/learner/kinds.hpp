#pragma once

#include <cstdint>

namespace ml::dqn {

// One number under the Huber loss, C51, QR-DQN or IQN.
enum class Head : std::uint8_t { kScalar, kCategorical, kQuantile, kImplicitQuantile, kAuto };

// What each branch learns towards: the mean of all branches' targets, or its own.
enum class Target : std::uint8_t { kShared, kOwn };

}  // namespace ml::dqn
