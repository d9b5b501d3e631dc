#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include <ml/core/device/workgroup.hpp>

#include "dqn/learner/cpu/softmax.hpp"
#include "dqn/learner/limits.hpp"

// C51 for the fused learner's kernels, which say what a head offers.
namespace ml::dqn {

struct Support {
  int atoms;
  float lowest;
  float spacing;

  // Atom i lands at offset + discount * i, counted in atoms.
  ML_HOST_DEVICE float offset_of(float reward, float discount) const {
    return (reward + ((discount - 1) * lowest)) / spacing;
  }

  // The ends take all that is past them.
  ML_HOST_DEVICE float inside(float position) const {
    const auto last = static_cast<float>(atoms - 1);
    const float above = position > 0 ? position : 0;
    return above < last ? above : last;
  }

  // The mass that `atom` gets when the distribution `probabilities` is moved to
  // reward + discount * z and projected back. It gathers from the few atoms that land near it, so
  // no two threads write one place, and no index comes from rounding a position.
  ML_HOST_DEVICE float project(const float* probabilities, float reward, float discount,
                               int atom) const {
    const auto here = static_cast<float>(atom);
    const auto last = static_cast<float>(atoms - 1);
    const float offset = offset_of(reward, discount);
    const bool spreads = discount > 0;
    const float from = spreads && here > 0 ? inside((here - 1 - offset) / discount) : 0;
    const float to = spreads && here < last ? inside(((here + 1 - offset) / discount) + 1) : last;
    float mass = 0;
    ML_UNROLL(1)
    for (int source = static_cast<int>(from); source <= static_cast<int>(to); ++source) {
      const float distance =
          std::fabs(inside(offset + (discount * static_cast<float>(source))) - here);
      mass += distance < 1 ? (1 - distance) * probabilities[source] : 0;
    }
    return mass;
  }

  // The same for all atoms, which a single thread does faster by scattering. `masses` has room for
  // one more.
  void project_all(const float* probabilities, float reward, float discount, float* masses) const {
    const float offset = offset_of(reward, discount);
    std::fill_n(masses, atoms + 1, 0.0F);
    for (int source = 0; source < atoms; ++source) {
      const float position = inside(offset + (discount * static_cast<float>(source)));
      const int below = static_cast<int>(position);
      for (const int atom : {below, below + 1}) {
        masses[atom] +=
            (1 - std::fabs(position - static_cast<float>(atom))) * probabilities[source];
      }
    }
  }
};

struct CategoricalHead {
  Support support;
  float cvar;
  float log_floor;

  // Counted in atoms from the lowest.
  ML_HOST_DEVICE float score(const float* logits) const {
    const int atoms = support.atoms;
#ifndef __CUDA_ARCH__
    if (cvar == 1 && atoms >= vectors::kMinAtoms) return vectors::mean_atom(logits, atoms);
#endif
    float top = logits[0];
    ML_UNROLL(8)
    for (int atom = 1; atom < atoms; ++atom) top = logits[atom] > top ? logits[atom] : top;
    float mass = 0;
    float moment = 0;
    float place = 0;
    ML_UNROLL(8)
    for (int atom = 0; atom < atoms; ++atom) {
      const float weight = fast_exp(logits[atom] - top);
      mass += weight;
      moment += weight * place++;
    }
    if (cvar == 1) return moment / mass;
    float left = cvar * mass;
    moment = 0;
    ML_UNROLL(1)
    for (int atom = 0; atom < atoms && left > 0; ++atom) {
      const float weight = fast_exp(logits[atom] - top);
      moment += (weight < left ? weight : left) * static_cast<float>(atom);
      left -= weight;
    }
    return moment / (cvar * mass);
  }

  template <class Workgroup>
  ML_HOST_DEVICE void expect(Workgroup workgroup, const float* logits, float* probabilities) const {
    softmax(workgroup, logits, probabilities);
  }

  // With p the learned distribution and t its target, which sums to 1, the slope is p - t.
  template <class Workgroup>
  ML_HOST_DEVICE float compare(Workgroup workgroup, const float* logits, const float* next,
                               float reward, float discount, float* slopes) const {
    const float log_shift = softmax(workgroup, logits, slopes);
    float error = 0;
#ifdef __CUDA_ARCH__
    const auto target_of = [&](int atom) { return support.project(next, reward, discount, atom); };
#else
    std::array<float, kMaxAtoms + 1> targets;
    support.project_all(next, reward, discount, targets.data());
    const auto target_of = [&](int atom) { return targets[atom]; };
#endif
    for (const int atom : workgroup.each_lane(support.atoms)) {
      const float target = target_of(atom);
      const float log_p = logits[atom] + log_shift;
      slopes[atom] -= target;
      error -= target * (log_p < log_floor ? log_floor : log_p);
    }
    // The projection clamps, and would hide a reward that is not a number.
    return workgroup.sum(error) + (0 * reward);
  }

  // Writes the probabilities, and returns what turns a logit into a log-probability when added.
  template <class Workgroup>
  ML_HOST_DEVICE float softmax(Workgroup workgroup, const float* logits,
                               float* probabilities) const {
#ifndef __CUDA_ARCH__
    if (support.atoms >= vectors::kMinAtoms)
      return vectors::softmax(logits, support.atoms, probabilities);
#endif
    float top = logits[0];
    for (const int atom : workgroup.each_lane(support.atoms))
      top = logits[atom] > top ? logits[atom] : top;
    top = workgroup.max(top);
    float mass = 0;
    for (const int atom : workgroup.each_lane(support.atoms)) {
      probabilities[atom] = fast_exp(logits[atom] - top);
      mass += probabilities[atom];
    }
    mass = workgroup.sum(mass);
    const float share = 1 / mass;
    for (const int atom : workgroup.each_lane(support.atoms)) probabilities[atom] *= share;
    return -top - std::log(mass);
  }
};

}  // namespace ml::dqn
