#pragma once

#include <cstdint>

#include <ml/dqn/options.hpp>

// What `auto` comes to, where the options leave a size open.
namespace ml::dqn {

struct Sizes {
  int batch;
  int updates;
  std::int64_t replay_capacity;
};

Sizes sizes_for(const Options& options, int environments);

float value_range_for(const Options& options, float typical_reward);

}  // namespace ml::dqn
