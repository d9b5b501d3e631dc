#pragma once

#include <cstdint>

#include <ml/base/random.hpp>
#include <ml/core/optim/schedule.hpp>

namespace ml::dqn {

// With the chance epsilon, each branch on its own swaps its action for a random legal one.
// An item is an environment.
struct Explore {
  Random random;
  Schedule epsilon;
  int branches;
  int actions;
  const int* branch_sizes;
  const std::uint8_t* mask;
  std::int64_t* steps;
  int* action;

  ML_HOST_DEVICE void operator()(int env) const {
    const std::int64_t step = steps[env]++;
    const float chance = epsilon.at(step);
    const std::uint8_t* legal = mask + (std::int64_t{env} * actions);
    for (int branch = 0; branch < branches; legal += branch_sizes[branch++]) {
      const std::uint64_t index = (static_cast<std::uint64_t>(env) * branches) + branch;
      if (random.uniform(step, 2 * index) >= chance) continue;
      int count = 0;
      for (int choice = 0; choice < branch_sizes[branch]; ++choice)
        count += legal[choice] != 0 ? 1 : 0;
      auto skip =
          static_cast<int>(random.uniform(step, (2 * index) + 1) * static_cast<float>(count));
      for (int choice = 0; choice < branch_sizes[branch]; ++choice) {
        if (legal[choice] != 0 && skip-- == 0) action[index] = choice;
      }
    }
  }
};

}  // namespace ml::dqn
