#pragma once

#include <array>
#include <cmath>

#include <ml/base/statistics/modes.hpp>

#include "base/statistics/modes/counter.hpp"
#include "base/statistics/modes/sample.hpp"

// With z = (X - x) / h, let H[r] be the sum of He_r(z) exp(-z^2 / 2) over the sample, for Hermite's
// polynomials He. Up to a factor it is the density's r-th derivative, and where it is 0 it changes
// by H[r + 1] with x / h, and by H[r + 2] with log h. A mode meets a valley where H[1] = H[2] = 0,
// and two mirrored modes meet where also H[3] = 0.
namespace ml::modes {

struct Hermite {
  std::array<double, 6> terms{};

  ML_HOST_DEVICE double operator[](int order) const { return terms[order]; }
  ML_HOST_DEVICE Hermite operator+(Hermite other) const {
    for (int order = 0; order < 6; ++order) other.terms[order] += terms[order];
    return other;
  }
};

inline constexpr double kExactReach = 12;  // bandwidths, beyond which the kernel is below 1e-31

ML_HOST_DEVICE inline Hermite hermite_of(double z) {
  Hermite he;
  he.terms[0] = std::exp(-z * z / 2);
  he.terms[1] = z * he[0];
  for (int r = 1; r < 5; ++r) he.terms[r + 1] = (z * he[r]) - (r * he[r - 1]);
  return he;
}

// A critical bandwidth, and all that its gradient needs.
struct Solution {
  double bandwidth = 0;
  BandwidthFlag flag = BandwidthFlag::kFewValues;
  double origin = 0;  // the mode goes at origin + offset
  double offset = 0;
  double scale = 0;  // 1 / H[3], or 1 / H[4] for mirrored modes
  // If it leaves the interval: that end, and what each value at either side adds by moving it.
  Bound bound{};
  double per_inside = 0;
  double per_outside = 0;

  ML_HOST_DEVICE double z_of(double x) const { return (x - origin - offset) * (1 / bandwidth); }

  // The derivative of the bandwidth by one value of the sample: the implicit function theorem.
  ML_HOST_DEVICE double gradient_at(double x) const {
    if (scale == 0) return 0 * bandwidth;  // NaN where the bandwidth is
    const double moves_bound =
        (x == bound.inside ? per_inside : 0) + (x == bound.outside ? per_outside : 0);
    const double z = z_of(x);
    if (std::fabs(z) > kExactReach) return moves_bound;
    const Hermite he = hermite_of(z);
    return moves_bound + (scale * (flag == BandwidthFlag::kSymmetric ? he[3] : he[2]));
  }
};

template <class Workgroup>
ML_HOST_DEVICE Hermite hermite_sums(const Sample& sample, const Solution& at) {
  const int begin = sample.first_where([&](double x) { return at.z_of(x) >= -kExactReach; });
  const int end = sample.first_where([&](double x) { return at.z_of(x) > kExactReach; });
  Hermite sums;
  for (int i = begin + Workgroup::rank(); i < end; i += Workgroup::kThreads) {
    sums = sums + hermite_of(at.z_of(sample.values[i]));
  }
  return Workgroup::sum(sums);
}

struct NewtonStep {
  double place;  // in bandwidths
  double log_bandwidth;
};

// Towards f = g = 0, given them and the next two sums.
ML_HOST_DEVICE inline NewtonStep towards_double_root(double f, double g, double dg, double ddg) {
  const double determinant = (g * ddg) - (dg * dg);
  return {((dg * g) - (ddg * f)) / determinant, ((dg * f) - (g * g)) / determinant};
}

ML_HOST_DEVICE inline NewtonStep newton_step(const Hermite& h, BandwidthFlag flag) {
  if (flag == BandwidthFlag::kLeavesCentre) return {0, -h[1] / h[3]};
  if (flag == BandwidthFlag::kSymmetric) return towards_double_root(h[2], h[3], h[4], h[5]);
  return towards_double_root(h[1], h[2], h[3], h[4]);
}

// Within a thousandth of a bandwidth of a mirror's axis the true gradient is in the thousands, and
// holds only for moves of a billionth.
ML_HOST_DEVICE inline bool is_symmetric(const Hermite& h) {
  return std::fabs(h[3]) < 1e-3 * std::fabs(h[4]) && std::fabs(h[1]) < 1e-9 * std::fabs(h[4]);
}

ML_HOST_DEVICE inline void add_gradient(Solution& solution, const Hermite& h,
                                        const Sample& sample) {
  solution.scale = 1 / (solution.flag == BandwidthFlag::kSymmetric ? h[4] : h[3]);
  if (solution.flag != BandwidthFlag::kLeavesCentre) return;
  const auto share_of = [&](double x) {
    return -h[2] / h[3] / (sample.first_above(x) - sample.first_from(x));
  };
  solution.per_inside = (1 - Bound::kWayOut) * share_of(solution.bound.inside);
  solution.per_outside = Bound::kWayOut * share_of(solution.bound.outside);
}

// Newton's method on the sample itself, from an event that the grid found near `bandwidth`.
template <class Workgroup>
ML_HOST_DEVICE Solution polish(const Sample& sample, const Interval& interval, const Event& event,
                               double bandwidth) {
  constexpr int kMaxSteps = 40;
  constexpr double kLongestStep = 0.05;
  constexpr double kLastStep = 1e-7;  // the error after it is about its square
  constexpr double kMaxChange = 0.01;

  Solution at{bandwidth, BandwidthFlag::kRegular, event.origin, event.offset};
  if (event.side != 0) {
    const Bound bound = event.side < 0 ? interval.low : interval.high;
    at = {bandwidth, BandwidthFlag::kLeavesCentre, bound.at(), 0, 0, bound};
  }
  bool converged = false;
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    const Hermite sums = hermite_sums<Workgroup>(sample, at);
    if (converged) {
      add_gradient(at, sums, sample);
      return at;
    }
    if (event.side == 0 && is_symmetric(sums)) at.flag = BandwidthFlag::kSymmetric;
    const NewtonStep step = newton_step(sums, at.flag);
    const double length = std::fabs(step.place) + std::fabs(step.log_bandwidth);
    const double taken = length > kLongestStep ? kLongestStep / length : 1;
    at.offset += taken * step.place * at.bandwidth;
    at.bandwidth *= 1 + (taken * step.log_bandwidth);
    if (std::isnan(at.bandwidth) || std::fabs((at.bandwidth / bandwidth) - 1) > kMaxChange) break;
    converged = length < kLastStep;
  }
  return {bandwidth, BandwidthFlag::kFlat};
}

}  // namespace ml::modes
