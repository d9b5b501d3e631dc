#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <ml/base/market/data/regime.hpp>
#include <ml/base/random.hpp>
#include <ml/core/optim/schedule.hpp>

#include "dqn/replay/ring.hpp"

// The kernels that draw a batch from the ring, and set its priorities.
namespace ml::dqn {

// What a row of the batch remembers of its draw. Leaves never fall from one row to the next.
struct Draw {
  std::int64_t count;
  int leaf;
  float priority;
  std::int64_t regime;  // so wide that there is no padding
};

struct Sample : WarpKernel {
  Ring ring;
  Random random;
  int batch;
  Draw* draws;
  float* state;
  int* action;
  float* reward;
  float* discount;
  float* next_state;
  std::uint8_t* next_mask;
  std::uint8_t* regime;
  std::uint8_t* next_regime;

  template <class T>
  struct RowCopy {
    int width;
    const T* from;
    T* to;

    ML_HOST_DEVICE RowCopy(int numbers, const T* source, std::int64_t from_row, T* target,
                           std::int64_t to_row)
        : width(numbers), from(source + (from_row * numbers)), to(target + (to_row * numbers)) {}
  };

  // On a GPU the first 64 numbers of all are read before any is written, which waits for memory
  // once.
  template <class Workgroup, class... T>
  ML_HOST_DEVICE static void copy_rows(Workgroup workgroup, RowCopy<T>... copies) {
    int done = 0;
#ifdef __CUDA_ARCH__
    const int lane = static_cast<int>(threadIdx.x % kLanes);
    const auto read = [&](auto copy) {
      return std::array{copy.from[min(lane, copy.width - 1)],
                        copy.from[min(lane + kLanes, copy.width - 1)]};
    };
    const auto write = [&](auto copy, auto two) {
      if (lane < copy.width) copy.to[lane] = two[0];
      if (lane + kLanes < copy.width) copy.to[lane + kLanes] = two[1];
    };
    [&](auto... twos) { (write(copies, twos), ...); }(read(copies)...);
    done = 2 * kLanes;
#endif
    const auto copy_rest = [&](auto copy) {
      ML_UNROLL(1)
      for (const int i : workgroup.each(copy.width - done)) copy.to[done + i] = copy.from[done + i];
    };
    (copy_rest(copies), ...);
  }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* /*scratch*/) const {
    const std::int64_t count = draws[item].count;
    const std::uint64_t total = ring.tree.total(workgroup);
    const double within = static_cast<double>(random.bits(count, item) >> 11U) * 0x1p-53;
    const auto position =
        static_cast<std::uint64_t>((item + within) / batch * static_cast<double>(total));
    const int leaf =
        total == 0 ? 0 : ring.tree.find(workgroup, position < total ? position : total - 1);

    const int slot = leaf / ring.leaves_per_slot();
    const int env = leaf % ring.leaves_per_slot();
    const int row = ring.row(slot, env);
    const Transition first = ring.transitions[row];
    const auto priority = static_cast<float>(ring.tree.nodes[leaf]);
    const int last = total == 0 ? row : ring.row(slot + first.window_length - 1, env);
    const std::uint8_t last_regime = ring.transitions[last].next_regime;
    copy_rows(workgroup, RowCopy(ring.width, ring.states, row, state, item),
              RowCopy(ring.branches, ring.chosen, row, action, item),
              RowCopy(ring.width, ring.next_states, last, next_state, item),
              RowCopy(ring.actions, ring.next_masks, last, next_mask, item));
    workgroup.sync();
    if (!workgroup.leads()) return;
    reward[item] = first.window_reward;
    discount[item] = first.window_discount;
    regime[item] = first.regime;
    next_regime[item] = last_regime;
    draws[item] = {.count = count + 1, .leaf = leaf, .priority = priority, .regime = first.regime};
  }
};

// One item: the whole batch, because the weights are relative to its rarest transition.
struct Weigh {
  static constexpr int kThreads = 1024;
  static constexpr int kLanes = 32;
  static int scratch_floats() { return kThreads / kLanes; }

  const Draw* draws;
  int batch;
  Schedule beta;
  std::array<float, kRegimes> regime_weights;
  float* weight;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int /*item*/, float* scratch) const {
    const float exponent = beta.at(draws[0].count - 1);
    float lowest = PriorityTree::kHighest;
    for (const int row : workgroup.each(batch)) lowest = std::fmin(lowest, draws[row].priority);
    lowest = -workgroup.max_all(-lowest, scratch);
    for (const int row : workgroup.each(batch)) {
      const Draw draw = draws[row];
      const float importance = lowest > 0 ? std::pow(lowest / draw.priority, exponent) : 0;
      weight[row] = importance * regime_weights[draw.regime];
    }
  }
};

struct Reprioritize {
  PriorityTree tree;
  Ranking ranking;
  std::uint64_t* first_priority;
  const Draw* draws;
  int batch;
  float alpha;
  const float* errors;

  ML_HOST_DEVICE void operator()(int row) const {
    const int leaf = draws[row].leaf;
    const bool repeats = row + 1 < batch && draws[row + 1].leaf == leaf;
    if (repeats || tree.nodes[leaf] == 0) return;
    if (ranking.errors != nullptr) {
      ranking.errors[leaf] = std::fmax(errors[row], 0.0F);
      tree.set(leaf, ranking.priority_of(ranking.errors[leaf]));
      return;
    }
    const std::uint64_t priority = PriorityTree::quantize(std::pow(errors[row] + 1e-6F, alpha));
    tree.set(leaf, priority);
    atomic_max(*first_priority, priority);
  }
};

// An item is a group of sibling leaves.
struct Rerank : WarpKernel {
  PriorityTree tree;
  Ranking ranking;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int group, float* /*scratch*/) const {
    tree.set_siblings(workgroup, group * PriorityTree::kRadix, PriorityTree::kRadix, [&](int leaf) {
      return ranking.errors[leaf] < 0 ? 0 : ranking.priority_of(ranking.errors[leaf]);
    });
  }
};

}  // namespace ml::dqn
