#pragma once

#include <cstdint>

#include <ml/core/tensor/operand.hpp>

#include "dqn/learner/categorical.hpp"

// What the fused learner does with its network's outputs. An item is a row.
namespace ml::dqn {

struct ChooseGreedy {
  static constexpr int kThreads = 32;
  static constexpr int kLanes = 8;

  CategoricalHead head;
  const float* outputs;  // [rows, width]
  const std::uint8_t* mask;
  int* action;

  int scratch_floats() const { return head.width + head.actions; }

  template <class Team>
  ML_HOST_DEVICE void operator()(Team team, int item, float* row) const {
    float* scores = row + head.width;
    team.fetch(row, outputs + (std::int64_t{item} * head.width), head.width);
    team.sync();
    for (const int branch : team.each_group(head.branch_count)) {
      head.duel(team, row, head.branches[branch]);
    }
    team.sync();
    head.score(team, row, mask + (item * head.actions), scores);
    team.sync();
    for (const int branch : team.each(head.branch_count)) {
      action[(item * head.branch_count) + branch] = head.best(head.branches[branch], scores);
    }
  }
};

// Dueling, the double-Q choice, the projection, the cross-entropy and its gradient.
//
// With p the distribution of a branch's action and t its target, which sums to 1, the gradient of
// that action's logits is p - t. The value's logits get the sum of that over the branches. An
// advantage gets it where its action was taken, less an equal share for the mean that dueling took.
struct CategoricalLoss {
  static constexpr int kThreads = 128;
  static constexpr int kLanes = 8;

  CategoricalHead head;
  bool shares_target;
  float log_floor;
  int rows;
  float row_share;       // of the loss: 1 / (rows * accumulated batches)
  const float* outputs;  // [3, rows, width]: to learn, to choose and to score
  const int* action;
  const float* reward;
  const float* discount;
  const std::uint8_t* next_mask;
  const float* weight;
  const float* loss_scale;
  float* errors;
  Operand gradient;  // [rows, width]

  int scratch_floats() const {
    return (3 * head.width) + (3 * head.branch_count * head.support.atoms) + head.actions +
           (2 * head.branch_count);
  }

  struct Scratch {
    float* logits;      // [3, width]
    float* learned;     // [branches, atoms] p
    float* next;        // [branches, atoms] the target network's, for the best next action
    float* target;      // [branches, atoms] t
    float* scores;      // [actions]
    float* log_shifts;  // [branches] from a logit of p to its log-probability
    float* errors;      // [branches]
  };

  template <class Team>
  ML_HOST_DEVICE void operator()(Team team, int item, float* memory) const {
    const int branches = head.branch_count;
    const int distributions = branches * head.support.atoms;
    Scratch s{.logits = memory, .learned = memory + (3 * head.width)};
    s.next = s.learned + distributions;
    s.target = s.next + distributions;
    s.scores = s.target + distributions;
    s.log_shifts = s.scores + head.actions;
    s.errors = s.log_shifts + branches;

    for (int pass = 0; pass < 3; ++pass) {
      const std::int64_t row = (std::int64_t{pass} * rows) + item;
      team.fetch(s.logits + (pass * head.width), outputs + (row * head.width), head.width);
    }
    const float row_reward = reward[item];
    const float row_discount = discount[item];
    const float factor = weight[item] * *loss_scale * row_share / static_cast<float>(branches);
    const int* taken = action + (item * branches);
    team.sync();

    for (const int job : team.each_group(3 * branches)) {
      head.duel(team, s.logits + (job % 3 * head.width), head.branches[job / 3]);
    }
    team.sync();
    head.score(team, s.logits + head.width, next_mask + (item * head.actions), s.scores);
    team.sync();
    find_distributions(team, s, taken);
    team.sync();
    project(team, s, row_reward, row_discount);
    team.sync();
    write_gradient(team, s, taken, factor, std::int64_t{item} * head.width);
    team.sync();
    if (!team.leads()) return;
    float sum = 0;
    for (int branch = 0; branch < branches; ++branch) sum += s.errors[branch];
    // The projection clamps, and would hide a reward that is not a number.
    errors[item] = (sum / static_cast<float>(branches)) + (0 * row_reward);
  }

  template <class Team>
  ML_HOST_DEVICE void find_distributions(Team team, const Scratch& s, const int* taken) const {
    for (const int job : team.each_group(2 * head.branch_count)) {
      const int index = job / 2;
      const bool is_next = job % 2 == 1;
      const CategoricalHead::Branch& branch = head.branches[index];
      const int choice = is_next ? head.best(branch, s.scores) : taken[index];
      const float* logits = s.logits + (is_next ? 2 * head.width : 0) + head.column(branch, choice);
      const float shift =
          head.softmax(team, logits, (is_next ? s.next : s.learned) + (index * head.support.atoms));
      if (!is_next && team.leads_group()) s.log_shifts[index] = shift;
    }
  }

  // The projection is linear, so a shared target is the projection of the branches' mixture.
  template <class Team>
  ML_HOST_DEVICE void project(Team team, const Scratch& s, float by, float factor) const {
    const int atoms = head.support.atoms;
    if (shares_target) {
      for (const int atom : team.each(atoms)) {
        float sum = 0;
        for (int branch = 0; branch < head.branch_count; ++branch) {
          sum += s.next[(branch * atoms) + atom];
        }
        s.next[atom] = sum / static_cast<float>(head.branch_count);
      }
      team.sync();
    }
    for (int branch = 0; branch < (shares_target ? 1 : head.branch_count); ++branch) {
      for (const int atom : team.each(atoms)) {
        s.target[(branch * atoms) + atom] =
            head.support.project(s.next + (branch * atoms), by, factor, atom);
      }
    }
  }

  // A group takes an action's advantages, or as the last job the value.
  template <class Team>
  ML_HOST_DEVICE void write_gradient(Team team, const Scratch& s, const int* taken, float factor,
                                     std::int64_t row) const {
    const int atoms = head.support.atoms;
    const int target_stride = shares_target ? 0 : atoms;
    const auto difference = [&](int branch, int atom) {
      return s.learned[(branch * atoms) + atom] - s.target[(branch * target_stride) + atom];
    };
    for (const int job : team.each_group(head.actions + 1)) {
      if (job == head.actions) {
        for (const int atom : team.each_lane(atoms)) {
          float sum = 0;
          for (int branch = 0; branch < head.branch_count; ++branch)
            sum += difference(branch, atom);
          gradient.store(row + atom, factor * sum);
        }
        continue;
      }
      const CategoricalHead::Branch& branch = head.branch_of(job);
      const auto index = static_cast<int>(&branch - head.branches.data());
      const int column = head.column(branch, job - branch.first_action);
      const bool was_taken = job - branch.first_action == taken[index];
      const float own =
          factor * ((was_taken ? 1.0F : 0.0F) - (1 / static_cast<float>(branch.size)));
      for (const int atom : team.each_lane(atoms)) {
        gradient.store(row + column + atom, own * difference(index, atom));
      }
      if (was_taken) {
        const float error = cross_entropy(team, s.target + (index * target_stride),
                                          s.logits + column, s.log_shifts[index]);
        if (team.leads_group()) s.errors[index] = error;
      }
    }
  }

  template <class Team>
  ML_HOST_DEVICE float cross_entropy(Team team, const float* target, const float* logits,
                                     float log_shift) const {
    float sum = 0;
    for (const int atom : team.each_lane(head.support.atoms)) {
      const float log_p = logits[atom] + log_shift;
      sum -= target[atom] * (log_p < log_floor ? log_floor : log_p);
    }
    return team.sum(sum);
  }
};

}  // namespace ml::dqn
