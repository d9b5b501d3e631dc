#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>

// The dueling C51 head, for one row of the fused network's output.
namespace ml::dqn {

struct Support {
  int atoms;
  float lowest;
  float spacing;

  // The mass that `atom` gets when the distribution `probabilities` is moved to
  // reward + discount * z and projected back. It gathers from the few atoms that land near it, so
  // no two threads write one place, and no index comes from rounding a position.
  ML_HOST_DEVICE float project(const float* probabilities, float reward, float discount,
                               int atom) const {
    const auto here = static_cast<float>(atom);
    const auto last = static_cast<float>(atoms - 1);
    const auto inside = [last](float position) {
      return position > 0 ? (position < last ? position : last) : 0;
    };
    // Atom i lands at offset + discount * i, counted in atoms. The ends take all that is past them.
    const float offset = (reward + ((discount - 1) * lowest)) / spacing;
    const bool spreads = discount > 0;
    const float from = spreads && here > 0 ? inside((here - 1 - offset) / discount) : 0;
    const float to = spreads && here < last ? inside(((here + 1 - offset) / discount) + 1) : last;
    float mass = 0;
    for (int source = static_cast<int>(from); source <= static_cast<int>(to); ++source) {
      const float distance =
          std::fabs(inside(offset + (discount * static_cast<float>(source))) - here);
      mass += distance < 1 ? (1 - distance) * probabilities[source] : 0;
    }
    return mass;
  }
};

// A row holds the value's logits, and then each branch's [actions, atoms] advantages.
struct CategoricalHead {
  static constexpr int kMaxBranches = 16;
  struct Branch {
    int size;
    int first_action;  // among those of all branches
    int column;
  };

  Support support;
  int width;
  int actions;
  int branch_count;
  std::array<Branch, kMaxBranches> branches;

  ML_HOST_DEVICE const Branch& branch_of(int action) const {
    int index = branch_count - 1;
    while (action < branches[index].first_action) --index;
    return branches[index];
  }

  // Where the atoms of one of a branch's actions start.
  ML_HOST_DEVICE int column(const Branch& branch, int choice) const {
    return branch.column + (choice * support.atoms);
  }

  // Each of these takes one group of a team.

  // Turns a branch's advantages into logits, in place.
  template <class Team>
  ML_HOST_DEVICE void duel(Team team, float* row, const Branch branch) const {
    const int atoms = support.atoms;
    const float share = 1.0F / static_cast<float>(branch.size);
    for (const int atom : team.each_lane(atoms)) {
      float* advantages = row + branch.column + atom;
      float sum = 0;
      for (int choice = 0; choice < branch.size; ++choice) sum += advantages[choice * atoms];
      const float shift = row[atom] - (sum * share);
      for (int choice = 0; choice < branch.size; ++choice) advantages[choice * atoms] += shift;
    }
  }

  // An action's mean value, counted in atoms from the lowest.
  template <class Team>
  ML_HOST_DEVICE float mean_atom(Team team, const float* logits) const {
    const float top = highest(team, logits);
    float mass = 0;
    float moment = 0;
    for (const int atom : team.each_lane(support.atoms)) {
      const float weight = std::exp(logits[atom] - top);
      mass += weight;
      moment += weight * static_cast<float>(atom);
    }
    return team.sum(moment) / team.sum(mass);
  }

  // Writes the probabilities, and returns what turns a logit into a log-probability when added.
  template <class Team>
  ML_HOST_DEVICE float softmax(Team team, const float* logits, float* probabilities) const {
    const float top = highest(team, logits);
    float mass = 0;
    for (const int atom : team.each_lane(support.atoms)) {
      probabilities[atom] = std::exp(logits[atom] - top);
      mass += probabilities[atom];
    }
    mass = team.sum(mass);
    const float share = 1 / mass;
    for (const int atom : team.each_lane(support.atoms)) probabilities[atom] *= share;
    return -top - std::log(mass);
  }

  template <class Team>
  ML_HOST_DEVICE float highest(Team team, const float* logits) const {
    float top = logits[0];
    for (const int atom : team.each_lane(support.atoms))
      top = logits[atom] > top ? logits[atom] : top;
    return team.max(top);
  }

  // Takes the whole team. Scores every action of a row of logits: an illegal one gets -2, and one
  // whose value is not a number -1, so that the best is always legal.
  template <class Team>
  ML_HOST_DEVICE void score(Team team, const float* row, const std::uint8_t* mask,
                            float* scores) const {
    for (const int action : team.each_group(actions)) {
      const bool is_legal = mask[action] != 0;
      const Branch& branch = branch_of(action);
      const float mean = mean_atom(team, row + column(branch, action - branch.first_action));
      if (team.leads_group()) scores[action] = is_legal ? (mean >= 0 ? mean : -1) : -2;
    }
  }

  ML_HOST_DEVICE static int best(const Branch& branch, const float* scores) {
    const float* own = scores + branch.first_action;
    int best = 0;
    for (int choice = 1; choice < branch.size; ++choice) {
      if (own[choice] > own[best]) best = choice;
    }
    return best;
  }
};

}  // namespace ml::dqn
