#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <ml/core/device/detail/atomic.hpp>
#include <ml/core/device/workgroup.hpp>

namespace ml::dqn {

// Integer priorities under a tree of their sums. Each node has 32 children, which a warp reads at
// once, so a million leaves are four reads deep.
struct PriorityTree {
  static constexpr int kRadix = SingleThread::kRadix;
  static constexpr float kOne = 0x1p20F;
  static constexpr float kHighest = 0x1p36F;
  static constexpr std::int64_t kMaxLeaves = 1 << 27;  // of the highest priority sum to 2^63

  std::uint64_t* nodes = nullptr;
  std::array<int, 6> starts{};  // of each level among the nodes, from the leaves up
  int levels = 0;
  int size = 0;

  static PriorityTree shaped_for(int leaves) {
    PriorityTree tree;
    for (int count = leaves;; count = ceil_div(count, kRadix)) {
      tree.starts.at(tree.levels++) = tree.size;
      tree.size += round_up(count, kRadix);
      if (count <= kRadix) return tree;
    }
  }

  // Never 0, which marks an empty leaf. NaN becomes the lowest.
  ML_HOST_DEVICE static std::uint64_t quantize(float priority) {
    return static_cast<std::uint64_t>(std::fmin(std::fmax(priority * kOne, 1.0F), kHighest));
  }

  template <class Workgroup>
  ML_HOST_DEVICE std::uint64_t total(Workgroup workgroup) const {
    return workgroup.total(nodes + starts[levels - 1]);
  }

  // The leaf that covers `position`, which is below the total, with all priorities laid end to end.
  template <class Workgroup>
  ML_HOST_DEVICE int find(Workgroup workgroup, std::uint64_t position) const {
    int node = 0;
    for (int level = levels - 1; level >= 0; --level) {
      node = (node * kRadix) + workgroup.locate(nodes + starts[level] + (node * kRadix), position);
    }
    return node;
  }

  // Threads may set different leaves at the same time.
  ML_HOST_DEVICE void set(int leaf, std::uint64_t priority) const {
    const std::uint64_t change = priority - nodes[leaf];
    nodes[leaf] = priority;
    add_above(leaf, change);
  }

  // Sets `count` leaves that share a parent, from its first child on, to priority_of(leaf), with
  // one walk up the tree.
  template <class Workgroup, class Priority>
  ML_HOST_DEVICE void set_siblings(Workgroup workgroup, int first, int count,
                                   Priority priority_of) const {
    const std::uint64_t before = workgroup.total(nodes + first);
    for (const int sibling : workgroup.each(count))
      nodes[first + sibling] = priority_of(first + sibling);
    const std::uint64_t after = workgroup.total(nodes + first);
    if (workgroup.leads()) add_above(first, after - before);
  }

 private:
  ML_HOST_DEVICE void add_above(int node, std::uint64_t change) const {
    for (int level = 1; level < levels; ++level) {
      node /= kRadix;
      atomic_add(nodes[starts[level] + node], change);
    }
  }
};

}  // namespace ml::dqn
