#pragma once

#include <cmath>
#include <cstdint>

#include "dqn/replay/priority_tree.hpp"

namespace ml::dqn {

// Priorities from ranks. An error's rank is its place among all errors as they were last sorted, so
// only comparisons count. Equal errors share their mean rank.
struct Ranking {
  static constexpr float kEmpty = -1;
  static constexpr float kUnseen = INFINITY;
  static constexpr float kFirst = 4096;  // the priority of rank 1, so that the last is above a unit

  float* errors = nullptr;  // of each leaf; null unless the replay draws by rank
  const float* sorted = nullptr;
  int leaves = 0;
  float alpha = 0;

  ML_HOST_DEVICE std::uint64_t priority_at(float rank) const {
    return PriorityTree::quantize(kFirst * std::pow(rank, -alpha));
  }

  ML_HOST_DEVICE std::uint64_t priority_of(float error) const {
    const int below = count([error](float other) { return other < error; });
    const int up_to = count([error](float other) { return other <= error; });
    const int equal = up_to > below ? up_to - below : 1;
    return priority_at(static_cast<float>(leaves - up_to) + (0.5F * static_cast<float>(equal + 1)));
  }

  // Of the lowest errors, for which it holds.
  template <class Predicate>
  ML_HOST_DEVICE int count(Predicate holds) const {
    int low = 0;
    for (int high = leaves; low < high;) {
      const int middle = low + ((high - low) / 2);
      if (holds(sorted[middle])) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

}  // namespace ml::dqn
