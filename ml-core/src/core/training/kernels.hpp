#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include <ml/base/detail/permutation.hpp>
#include <ml/base/random.hpp>
#include <ml/core/device/workgroup.hpp>
#include <ml/core/nn/detail/masked_logits.hpp>
#include <ml/core/tensor/detail/operand.hpp>

namespace ml {

struct Accumulate {
  const float* values;
  double* sums;

  ML_HOST_DEVICE void operator()(int index) const { sums[index] += values[index]; }
};

struct Increment {
  std::int64_t* counts;

  ML_HOST_DEVICE void operator()(int index) const { ++counts[index]; }
};

// What followed from one row of experience.
struct alignas(16) Outcome {
  float reward;
  float earned;
  float next_value;  // of the state reached, before any reset; unused after a termination
  bool terminated;
  bool ended;
};

// The work between two steps, for the `size` environments from `first` on.
struct Act {
  Random random;
  int count;
  int horizon;
  int observed;
  int branches;
  int actions;
  const int* branch_starts;
  std::int64_t* steps;

  // As in EnvBuffers.
  const float* observation;
  const std::uint8_t* mask;
  int* action;
  const float* reward;
  const float* earned;
  const std::uint8_t* terminated;
  const std::uint8_t* truncated;

  // Of every step.
  Outcome* outcomes;
  float* states;
  std::uint8_t* masks;
  int* chosen;
  float* log_probabilities;
  float* values;

  // The actor's rows, from that of the environment `first` on.
  struct Outputs {
    const float* present;
    const float* reached;  // by the last step; read only where that was truncated
    int width;

    ML_HOST_DEVICE Outputs from(std::int64_t row) const {
      return {present + (row * width), reached + (row * width), width};
    }
  };

  template <class Workgroup>
  ML_HOST_DEVICE void keep_states(Workgroup workgroup, int step, std::int64_t first,
                                  int size) const {
    if (step == horizon) return;
    const std::int64_t row = (std::int64_t{step} * count) + first;
    copy(workgroup, observation + (first * observed), size * observed, states + (row * observed));
    copy(workgroup, mask + (first * actions), size * actions, masks + (row * actions));
  }

  // Notes what the last step gave, and chooses the next one's action. `parts` is [size, branches].
  template <class Workgroup>
  ML_HOST_DEVICE void choose(Workgroup workgroup, int step, std::int64_t first, int size,
                             Outputs outputs, float* parts) const {
    const std::int64_t row = (std::int64_t{step} * count) + first;
    for (const int i : workgroup.each(step > 0 ? size : 0)) {
      outcomes[row - count + i] = outcome_of(first + i, outputs.from(i));
    }
    if (step == horizon) return;
    ML_UNROLL(1)
    for (const int job : workgroup.each(size * branches)) {
      const std::int64_t env = first + (job / branches);
      const std::int64_t index = (first * branches) + job;
      const float uniform = random.uniform(steps[env], index);
      const auto drawn =
          MaskedLogits::sample(outputs.from(job / branches).present, mask + (env * actions),
                               branch_starts, job % branches, uniform);
      parts[job] = drawn.log_probability;
      action[index] = chosen[(row * branches) + job] = drawn.action;
    }
    workgroup.sync();
    for (const int i : workgroup.each(size)) {
      float sum = 0;
      ML_UNROLL(1)
      for (int branch = 0; branch < branches; ++branch) sum += parts[(i * branches) + branch];
      log_probabilities[row + i] = sum;
      values[row + i] = outputs.from(i).present[actions];
      ++steps[first + i];
    }
  }

  template <class Workgroup, class T>
  ML_HOST_DEVICE static void copy(Workgroup workgroup, const T* __restrict from, int numbers,
                                  T* __restrict to) {
    ML_UNROLL(6)
    for (const int i : workgroup.each(numbers)) to[i] = from[i];
  }

  ML_HOST_DEVICE Outcome outcome_of(std::int64_t env, Outputs outputs) const {
    const bool has_terminated = terminated[env] != 0;
    const bool was_truncated = truncated[env] != 0;
    return {.reward = reward[env],
            .earned = earned[env],
            .next_value = (was_truncated ? outputs.reached : outputs.present)[actions],
            .terminated = has_terminated,
            .ended = was_truncated || has_terminated};
  }
};

// An item is a block of environments.
struct ActOnce {
  static constexpr int kThreads = 128;
  static constexpr int kLanes = 32;
  static constexpr int kEnvironments = 16;
  int scratch_floats() const { return kEnvironments * act.branches; }

  Act act;
  int step;
  Act::Outputs outputs;

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* scratch) const {
    const int first = item * kEnvironments;
    const int size = act.count - first < kEnvironments ? act.count - first : kEnvironments;
    act.keep_states(workgroup, step, first, size);
    act.choose(workgroup, step, first, size, outputs.from(first), scratch);
  }
};

// Termination stops the bootstrap, and either ending stops the recursion. An item is an
// environment.
struct EstimateAdvantages {
  static constexpr int kAtOnce = 16;  // steps that are read before the first is used

  int count;
  int horizon;
  float gamma;
  float lambda;
  float reward_scale;
  const Outcome* outcomes;
  const float* values;
  float* advantages;
  float* targets;
  float* mean_earned;

  ML_HOST_DEVICE void operator()(int env) const {
    float advantage = 0;
    float earned = 0;
    for (int last = horizon - 1; last >= 0; last -= kAtOnce) {
      std::array<Outcome, kAtOnce> read{};
      std::array<float, kAtOnce> valued{};
      ML_UNROLL(kAtOnce)
      for (int i = 0; i < kAtOnce; ++i) {
        const int row = ((i < last ? last - i : 0) * count) + env;
        read[i] = outcomes[row];
        valued[i] = values[row];
      }
      ML_UNROLL(kAtOnce)
      for (int i = 0; i < kAtOnce; ++i) {
        if (i > last) continue;
        const int row = ((last - i) * count) + env;
        const Outcome& outcome = read[i];
        const float following = outcome.terminated ? 0 : gamma * outcome.next_value;
        const float error = (reward_scale * outcome.reward) + following - valued[i];
        advantage = error + (outcome.ended ? 0 : gamma * lambda * advantage);
        advantages[row] = advantage;
        targets[row] = advantage + valued[i];
        earned += outcome.earned;
      }
    }
    mean_earned[env] = earned / static_cast<float>(horizon);
  }
};

// Copies the rows of some columns into a random order. An item is a block of rows.
struct Shuffle {
  static constexpr int kThreads = 128;
  static constexpr int kLanes = 32;
  static constexpr int kRows = 128;
  static int scratch_floats() { return kRows; }

  using Word = std::uint32_t;

  // A row is `units` pieces of 16, 4 or 1 bytes.
  struct Column {
    const void* from;
    void* to;
    int unit_bytes;
    int units;
  };

  Permutation permutation;
  const std::int64_t* shuffles;
  std::uint32_t rows;
  std::array<Column, 7> columns;
  int* origins;  // of each row; may be null

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* order) const {
    const int first = item * kRows;
    const int size = rows - first < kRows ? static_cast<int>(rows) - first : kRows;
    for (const int i : workgroup.each(size)) {
      order[i] = std::bit_cast<float>(permutation.at(*shuffles, first + i));
      if (origins != nullptr) origins[first + i] = std::bit_cast<int>(order[i]);
    }
    workgroup.sync();
    ML_UNROLL(1)
    for (const Column& column : columns) {
      if (column.unit_bytes == 16) {
        gather<Quad<Word>>(workgroup, column, order, first, size);
      } else if (column.unit_bytes == 4) {
        gather<Word>(workgroup, column, order, first, size);
      } else {
        gather<std::uint8_t>(workgroup, column, order, first, size);
      }
    }
  }

  template <class Unit, class Workgroup>
  ML_HOST_DEVICE static void gather(Workgroup workgroup, const Column column, const float* order,
                                    std::int64_t first, int size) {
    const Unit* __restrict from = static_cast<const Unit*>(column.from);
    Unit* __restrict to = static_cast<Unit*>(column.to) + (first * column.units);
    ML_UNROLL(6)
    for (const int i : workgroup.each(size * column.units)) {
      const std::int64_t row = std::bit_cast<std::uint32_t>(order[i / column.units]);
      to[i] = from[(row * column.units) + (i % column.units)];
    }
  }
};

}  // namespace ml
