#pragma once

#include <algorithm>
#include <cstdint>

#include <ml/base/market/data/regime.hpp>

#include "dqn/replay/ring.hpp"

// The kernels that write a step into the ring. An item is a Group: with few warps they find room on
// a GPU that is busy with the backward pass.
namespace ml::dqn {

ML_HOST_DEVICE inline std::uint8_t known_regime(std::uint8_t regime) {
  return regime < kRegimes ? regime : 0;
}

// The environments whose leaves are siblings. Their rows lie together.
struct Group {
  int first;
  int count;
  std::int64_t step;
  int slot;
  int first_row;

  ML_HOST_DEVICE Group(const Ring& ring, int item)
      : first(item * PriorityTree::kRadix),
        count(std::min(ring.envs - first, +PriorityTree::kRadix)),
        step(ring.steps[first]),
        slot(static_cast<int>(step % ring.slots)),
        first_row(ring.row(slot, first)) {}

  static int items(const Ring& ring) { return ceil_div(ring.envs, PriorityTree::kRadix); }

  // From the environments' rows to the ring's. A lane waits for memory once for many numbers.
  template <class T>
  ML_HOST_DEVICE void copy(int width, const T* source, T* target) const {
    const T* const from = source + (std::int64_t{first} * width);
    T* const to = target + (std::int64_t{first_row} * width);
    const int size = count * width;
#ifdef __CUDA_ARCH__
    constexpr int kAtOnce = 24;
    ML_UNROLL(1)
    for (int start = threadIdx.x % 32; start < size; start += 32 * kAtOnce) {
      T values[kAtOnce];
      for (int i = 0; i < kAtOnce; ++i) values[i] = from[min(start + 32 * i, size - 1)];
      for (int i = 0; i < kAtOnce; ++i) {
        if (start + 32 * i < size) to[start + 32 * i] = values[i];
      }
    }
#else
    std::copy_n(from, size, to);
#endif
  }
};

struct RecordChoice : WarpKernel {
  Ring ring;
  const float* observation;
  const int* action;
  const std::uint8_t* regime;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* /*scratch*/) const {
    const Group group(ring, item);
    for (const int i : workgroup.each_lane(group.count))
      ring.transitions[group.first_row + i].regime = known_regime(regime[group.first + i]);
    group.copy(ring.width, observation, ring.states);
    group.copy(ring.branches, action, ring.chosen);
  }
};

struct RecordOutcome : WarpKernel {
  Ring ring;
  int n_step;
  float gamma;
  const float* reward;
  const std::uint8_t* terminated;
  const std::uint8_t* truncated;
  const float* final_observation;
  const std::uint8_t* final_mask;
  const std::uint8_t* final_regime;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* /*scratch*/) const {
    const Group group(ring, item);
    // This step completes the window that began n - 1 steps ago.
    const bool completes = group.step + 1 >= n_step;
    const int complete = (group.slot + ring.slots - (n_step - 1)) % ring.slots;
    if (n_step > 1) set_priorities(workgroup, group, group.slot, 0);
    if (completes) set_priorities(workgroup, group, complete, *ring.first_priority);
    group.copy(ring.width, final_observation, ring.next_states);
    group.copy(ring.actions, final_mask, ring.next_masks);
    workgroup.sync();
    for (const int i : workgroup.each_lane(group.count)) {
      const int env = group.first + i;
      const float own_reward = reward[env];
      const Ending cut = truncated[env] != 0 ? Ending::kTruncated : Ending::kNone;
      const Ending ending = terminated[env] != 0 ? Ending::kTerminated : cut;
      Transition& latest = ring.transitions[group.first_row + i];
      latest.next_regime = known_regime(final_regime[env]);
      latest.reward = own_reward;
      latest.ending = ending;
      if (completes) sum_window(complete, env);
      ring.steps[env] = group.step + 1;
    }
  }

  template <class Workgroup>
  ML_HOST_DEVICE void set_priorities(Workgroup workgroup, const Group& group, int slot,
                                     std::uint64_t priority) const {
    ring.tree.set_siblings(
        workgroup, (slot * ring.leaves_per_slot()) + group.first, group.count, [&](int leaf) {
          if (ring.ranking.errors != nullptr)
            ring.ranking.errors[leaf] = priority > 0 ? Ranking::kUnseen : Ranking::kEmpty;
          return priority;
        });
  }

  ML_HOST_DEVICE void sum_window(int first, int env) const {
    float sum = 0;
    float discount = 1;
    int length = 0;
    for (bool ended = false; !ended && length < n_step; ++length) {
      const Transition step = ring.transitions[ring.row(first + length, env)];
      sum += discount * step.reward;
      discount *= step.ending == Ending::kTerminated ? 0 : gamma;
      ended = step.ending != Ending::kNone;
    }
    Transition& start = ring.transitions[ring.row(first, env)];
    start.window_length = static_cast<std::uint8_t>(length);
    start.window_reward = sum;
    start.window_discount = discount;
  }
};

}  // namespace ml::dqn
