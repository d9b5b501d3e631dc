#pragma once

#include <cmath>

#include <ml/base/host_device.hpp>

// Parts of a PolicyHead's decoding that both devices run.
namespace ml {

// The score of a head with an exposure rule. `count` is even.
template <class Outputs>
ML_HOST_DEVICE float exposure_score(const Outputs& outputs, int count) {
  float sum = outputs[0];
  for (int at = 2; at < count; at += 2) sum += outputs[at] * std::tanh(outputs[at + 1]);
  return std::exp(outputs[1]) * sum;
}

// The mean of the lowest share `tail` of the distribution on `support` whose logits are
// logit(atom).
template <class Logit>
ML_HOST_DEVICE float tail_mean(const Logit& logit, const float* support, int atoms, float tail) {
  float top = logit(0);
  for (int atom = 1; atom < atoms; ++atom) top = fmaxf(top, logit(atom));
  float mass = 0;
  float moment = 0;
  for (int atom = 0; atom < atoms; ++atom) {
    const float weight = std::exp(logit(atom) - top);
    mass += tail * weight;
    moment += weight * support[atom];
  }
  if (tail >= 1) return moment / mass;

  moment = 0;
  float left = mass;
  for (int atom = 0; atom < atoms && left > 0; ++atom) {
    const float weight = std::exp(logit(atom) - top);
    moment += fminf(weight, left) * support[atom];
    left -= weight;
  }
  return moment / mass;
}

}  // namespace ml
