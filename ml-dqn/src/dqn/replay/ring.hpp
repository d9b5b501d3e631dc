#pragma once

#include <cstdint>

#include "dqn/replay/priority_tree.hpp"
#include "dqn/replay/ranking.hpp"

namespace ml::dqn {

enum class Ending : std::uint8_t { kNone, kTruncated, kTerminated };

struct alignas(16) Transition {
  float reward;
  Ending ending;
  std::uint8_t regime;
  std::uint8_t next_regime;

  // Of the n-step window that starts here, once it is complete.
  std::uint8_t window_length;
  float window_reward;
  float window_discount;
};

// `slots` steps of `envs` environments. A row is slot * envs + env. Among the tree's leaves each
// slot starts a new group of siblings, so that a step's priorities are set 32 at a time.
struct Ring {
  int slots;
  int envs;
  int width;  // of a state
  int branches;
  int actions;
  float* states;
  float* next_states;
  int* chosen;
  std::uint8_t* next_masks;
  Transition* transitions;
  std::int64_t* steps;  // the same for each environment, so that no thread waits for another
  PriorityTree tree;
  Ranking ranking;
  std::uint64_t* first_priority;  // of a new transition

  ML_HOST_DEVICE int leaves_per_slot() const { return round_up(envs, PriorityTree::kRadix); }
  ML_HOST_DEVICE int row(int slot, int env) const { return (slot % slots * envs) + env; }
};

// The base of a WorkgroupKernel that has a warp for each item, and no scratch memory.
struct WarpKernel {
  static constexpr int kThreads = 32;
  static constexpr int kLanes = 32;
  static int scratch_floats() { return 0; }
};

}  // namespace ml::dqn
