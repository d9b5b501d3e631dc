#include "dqn/learner/cpu/softmax.hpp"

#include <algorithm>
#include <cmath>

// Highway includes this file again for each instruction set, and picks one at run time.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dqn/learner/cpu/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ml::dqn::vectors::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kMinAtoms>;  // so that AVX2 and AVX-512 add in the same order

struct Sums {
  float top;
  float mass;    // of exp(logit - top)
  float moment;  // of that times the atom's index
};

// The last vector is moved back to end with the last atom, and its
// lanes that the one before has covered do not count. `weights` may be null.
HWY_INLINE Sums sums_of(const float* logits, int atoms, float* weights) {
  const Tag tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  const int last = atoms - lanes;
  auto top = hn::LoadU(tag, logits + last);
  for (int at = 0; at < last; at += lanes) top = hn::Max(top, hn::LoadU(tag, logits + at));
  top = hn::MaxOfLanes(tag, top);

  auto mass = hn::Zero(tag);
  auto moment = hn::Zero(tag);
  for (int next = 0; next < atoms; next += lanes) {
    const int at = std::min(next, last);
    const auto below = hn::Sub(hn::LoadU(tag, logits + at), top);
    auto weight = hn::IfThenElse(hn::IsNaN(below), below, hn::Exp(tag, below));  // it hides a NaN
    if (weights != nullptr) hn::StoreU(weight, tag, weights + at);
    const auto index = hn::Add(hn::Iota(tag, 0), hn::Set(tag, static_cast<float>(at)));
    weight = hn::IfThenZeroElse(hn::Lt(index, hn::Set(tag, static_cast<float>(next))), weight);
    mass = hn::Add(mass, weight);
    moment = hn::MulAdd(weight, index, moment);
  }
  return {hn::GetLane(top), hn::GetLane(hn::SumOfLanes(tag, mass)),
          hn::GetLane(hn::SumOfLanes(tag, moment))};
}

float write_softmax(const float* logits, int atoms, float* probabilities) {
  const Sums sums = sums_of(logits, atoms, probabilities);
  const float share = 1 / sums.mass;
  for (int atom = 0; atom < atoms; ++atom) probabilities[atom] *= share;
  return -sums.top - std::log(sums.mass);
}

float find_mean(const float* logits, int atoms) {
  const Sums sums = sums_of(logits, atoms, nullptr);
  return sums.moment / sums.mass;
}

}  // namespace
}  // namespace ml::dqn::vectors::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ml::dqn::vectors {

HWY_EXPORT(write_softmax);
HWY_EXPORT(find_mean);

float softmax(const float* logits, int atoms, float* probabilities) {
  return HWY_DYNAMIC_DISPATCH(write_softmax)(logits, atoms, probabilities);
}

float mean_atom(const float* logits, int atoms) {
  return HWY_DYNAMIC_DISPATCH(find_mean)(logits, atoms);
}

}  // namespace ml::dqn::vectors
#endif
