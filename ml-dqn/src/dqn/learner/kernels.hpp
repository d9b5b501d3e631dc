#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <ml/core/device/workgroup.hpp>
#include <ml/core/tensor/detail/operand.hpp>

// What the fused learner does with its network's outputs.
//
// A Head knows what an action's points mean. Its first function takes one thread, and the others
// take one subgroup of a workgroup:
//
//   float score(points)               what the greedy action maximises
//   void expect(workgroup, points, next)   writes the next action's points as branches average them
//   float compare(workgroup, points, next, reward, discount, slopes)
//                                     returns the error, and writes its gradient by the points
namespace ml::dqn {

// A row holds the value's points if it is dueling, and then each branch's [actions, points].
struct RowLayout {
  static constexpr int kMaxBranches = 16;
  struct Branch {
    int size;
    int first_action;  // among those of all branches
    int column;
  };

  int points;
  bool dueling;
  int width;
  int actions;
  int branch_count;
  std::array<Branch, kMaxBranches> branches;

  // Where the points of one of a branch's actions start.
  ML_HOST_DEVICE int column(const Branch& branch, int choice) const {
    return branch.column + (choice * points);
  }

  // Takes one subgroup. Turns a branch's advantages into its actions' points, in place.
  template <class Workgroup>
  ML_HOST_DEVICE void duel(Workgroup workgroup, float* row, const Branch branch) const {
    if (!dueling) return;
    const float share = 1.0F / static_cast<float>(branch.size);
    for (const int point : workgroup.each_lane(points)) {
      float* advantages = row + branch.column + point;
      float sum = 0;
      ML_UNROLL(1)
      for (int choice = 0; choice < branch.size; ++choice) sum += advantages[choice * points];
      const float shift = row[point] - (sum * share);
      ML_UNROLL(1)
      for (int choice = 0; choice < branch.size; ++choice) advantages[choice * points] += shift;
    }
  }

  // Takes the whole workgroup, for `rows` rows. A legal action scores above all others, even if its
  // value is no number.
  template <class Workgroup, class Head>
  ML_HOST_DEVICE void score(Workgroup workgroup, const Head& head, int rows, const float* row,
                            const std::uint8_t* mask, float* scores) const {
    constexpr float kLowest = -3e38F;
    ML_UNROLL(1)
    for (const int job : workgroup.each(rows * actions)) {
      const bool is_legal = mask[job] != 0;
      const int action = job % actions;
      int start = 0;
      ML_UNROLL(1)
      for (int index = 0; index < branch_count; ++index) {
        const Branch& branch = branches[index];
        if (action >= branch.first_action) start = column(branch, action - branch.first_action);
      }
      const float value = head.score(row + (job / actions * width) + start);
      const float number = value > kLowest ? value : kLowest;
      scores[job] = is_legal ? number : -INFINITY;
    }
  }

  ML_HOST_DEVICE static int best(const Branch& branch, const float* scores) {
    const float* own = scores + branch.first_action;
    int best = 0;
    ML_UNROLL(1)
    for (int choice = 1; choice < branch.size; ++choice) {
      if (own[choice] > own[best]) best = choice;
    }
    return best;
  }
};

// An item is `rows_at_once` rows, so that a thread for each of their actions fills a few warps.
template <class Head>
struct ChooseGreedy {
  static constexpr int kThreads = 256;
  static constexpr int kLanes = 32;

  RowLayout layout;
  Head head;
  int rows;
  int rows_at_once;
  const float* outputs;  // [rows, width]
  const std::uint8_t* mask;
  int* action;

  int items() const { return ceil_div(rows, rows_at_once); }
  int scratch_floats() const { return rows_at_once * (layout.width + layout.actions); }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* own) const {
    const std::int64_t first = std::int64_t{item} * rows_at_once;
    const int count = rows - first < rows_at_once ? static_cast<int>(rows - first) : rows_at_once;
    const int branches = layout.branch_count;
    float* scores = own + (rows_at_once * layout.width);
    workgroup.fetch(own, outputs + (first * layout.width), count * layout.width);
    workgroup.sync();
    for (const int row : workgroup.each_subgroup(count)) {
      ML_UNROLL(1)
      for (int branch = 0; branch < branches; ++branch)
        layout.duel(workgroup, own + (row * layout.width), layout.branches[branch]);
    }
    workgroup.sync();
    layout.score(workgroup, head, count, own, mask + (first * layout.actions), scores);
    workgroup.sync();
    ML_UNROLL(1)
    for (const int job : workgroup.each(count * branches)) {
      action[(first * branches) + job] = RowLayout::best(
          layout.branches[job % branches], scores + (job / branches * layout.actions));
    }
  }
};

// An item is a row. Dueling, the choice of the next action, the target, the error and its gradient.
//
// The value's points get the sum of the branches' slopes. An advantage gets its branch's where its
// action was taken, less an equal share for the mean that dueling took.
template <class Head>
struct Loss {
  static constexpr int kThreads = 128;
  static constexpr int kLanes = 32;

  RowLayout layout;
  Head head;
  int passes;  // to learn, to score, and for double Q to choose
  bool shares_target;
  int rows;
  float row_share;       // of the loss: 1 / (rows * accumulated batches)
  const float* outputs;  // [passes, rows, width]
  const int* action;
  const float* reward;
  const float* discount;
  const std::uint8_t* next_mask;
  const float* weight;
  const float* loss_scale;
  float* errors;
  Operand gradient;  // [rows, width]

  int scratch_floats() const {
    return (passes * layout.width) + (layout.branch_count * ((2 * layout.points) + 1)) +
           layout.actions;
  }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* learned) const {
    const int branches = layout.branch_count;
    const int points = layout.points;
    const int width = layout.width;
    float* next = learned + (passes * width);    // [branches, points]
    float* slopes = next + (branches * points);  // [branches, points]
    float* scores = slopes + (branches * points);
    float* branch_errors = scores + layout.actions;

    ML_UNROLL(1)
    for (int pass = 0; pass < passes; ++pass) {
      const std::int64_t row = (std::int64_t{pass} * rows) + item;
      workgroup.fetch(learned + (pass * width), outputs + (row * width), width);
    }
    const float row_reward = reward[item];
    const float row_discount = discount[item];
    const float factor = weight[item] * *loss_scale * row_share / static_cast<float>(branches);
    workgroup.sync();
    for (const int job : workgroup.each_subgroup(passes * branches)) {
      layout.duel(workgroup, learned + (job % passes * width), layout.branches[job / passes]);
    }
    workgroup.sync();
    layout.score(workgroup, head, 1, learned + ((passes - 1) * width),
                 next_mask + (item * layout.actions), scores);
    workgroup.sync();
    for (const int index : workgroup.each_subgroup(branches)) {
      const RowLayout::Branch& branch = layout.branches[index];
      head.expect(workgroup,
                  learned + width + layout.column(branch, RowLayout::best(branch, scores)),
                  next + (index * points));
    }
    workgroup.sync();
    if (shares_target) average(workgroup, next);
    for (const int index : workgroup.each_subgroup(branches)) {
      const RowLayout::Branch& branch = layout.branches[index];
      const int taken = action[(item * branches) + index];
      float* own = slopes + (index * points);
      const float error =
          head.compare(workgroup, learned + layout.column(branch, taken),
                       next + (shares_target ? 0 : index * points), row_reward, row_discount, own);
      if (workgroup.leads_subgroup()) branch_errors[index] = error;
      write_advantages(workgroup, branch, taken, own, factor, std::int64_t{item} * width);
    }
    workgroup.sync();
    ML_UNROLL(1)
    for (const int point : workgroup.each(layout.dueling ? points : 0)) {
      gradient.store((std::int64_t{item} * width) + point,
                     factor * sum_over_branches(slopes + point, points));
    }
    if (workgroup.leads())
      errors[item] = sum_over_branches(branch_errors, 1) / static_cast<float>(branches);
  }

  ML_HOST_DEVICE float sum_over_branches(const float* first, int stride) const {
    float sum = 0;
    ML_UNROLL(1)
    for (int branch = 0; branch < layout.branch_count; ++branch) sum += first[branch * stride];
    return sum;
  }

  // Into the first branch's place.
  template <class Workgroup>
  ML_HOST_DEVICE void average(Workgroup workgroup, float* next) const {
    ML_UNROLL(1)
    for (const int point : workgroup.each(layout.points)) {
      next[point] =
          sum_over_branches(next + point, layout.points) / static_cast<float>(layout.branch_count);
    }
    workgroup.sync();
  }

  template <class Workgroup>
  ML_HOST_DEVICE void write_advantages(Workgroup workgroup, const RowLayout::Branch branch,
                                       int taken, const float* slopes, float factor,
                                       std::int64_t row) const {
    const float centring = layout.dueling ? 1 / static_cast<float>(branch.size) : 0;
    ML_UNROLL(1)
    for (int choice = 0; choice < branch.size; ++choice) {
      const float own = factor * ((choice == taken ? 1.0F : 0.0F) - centring);
      const std::int64_t start = row + layout.column(branch, choice);
      for (const int point : workgroup.each_lane(layout.points))
        gradient.store(start + point, own * slopes[point]);
    }
  }
};

}  // namespace ml::dqn
