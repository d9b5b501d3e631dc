#pragma once

#include <vector>

#include <ml/base/status.hpp>

namespace ml {

inline constexpr int kMaxEnvironments = 1 << 16;

struct EnvSpec {
  int count = 1;  // environments that step together
  int observation_size = 0;
  std::vector<int> branches;  // the number of actions in each branch
  float typical_reward = 1;   // the size of one step's reward; learners fit their value range to it
  bool has_regimes = false;
  bool is_exogenous =
      false;               // its one action sets a position, and moves nothing else that it shows
  bool capturable = true;  // false where step() waits for the device, or works on the host

  // The actions of all branches together: the width of a mask.
  int actions() const;

  // Where each branch starts among them, and then that number.
  std::vector<int> branch_starts() const;
};

// Within what the trainers take: kMaxEnvironments, 128 branches, and 4,096 numbers to observe
// and actions.
Status check_spec(const EnvSpec& spec);

}  // namespace ml
