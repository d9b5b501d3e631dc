#pragma once

#include <climits>
#include <cmath>

#include <ml/base/statistics/modes.hpp>

#include "base/statistics/modes/counter.hpp"
#include "base/statistics/modes/polish.hpp"
#include "base/statistics/modes/sample.hpp"

namespace ml::modes {

// Below it a step has no reciprocal, so values that are this close count as equal.
inline constexpr double kMinBandwidth = 1e-300;

template <class Workgroup>
ML_HOST_DEVICE int count_distinct(const Sample& sample, const Interval& interval) {
  int changes = 0;
  for (int i = interval.begin + 1 + Workgroup::rank(); i < interval.end; i += Workgroup::kThreads) {
    changes += sample.values[i] != sample.values[i - 1] ? 1 : 0;
  }
  return Workgroup::sum(changes) + 1;
}

// Narrows the kernel until there are too many modes, bisects on the grid, and polishes.
// A value that is not finite must have been sorted to either end.
template <class Workgroup>
ML_HOST_DEVICE Solution solve(const Sample& sample, const ModeOptions& options, Grid& grid) {
  constexpr int kBisections = 17;
  if (sample.size == 0) return {};
  if (!std::isfinite(sample.range())) return {NAN, BandwidthFlag::kNotFinite};
  const Interval interval = central_interval(sample, options.central);
  if (count_distinct<Workgroup>(sample, interval) <= options.modes) return {};

  Counter<Workgroup> counter(sample, interval, grid);
  double step = 0;
  const auto has_too_many = [&](double bandwidth) {
    return counter.count(bandwidth, step, options.modes).modes > options.modes;
  };
  // The count never rises with the bandwidth, except by modes that move into an interval. So with
  // one, an octave is tried in several places.
  const int trials = interval.end - interval.begin < sample.size ? 4 : 1;
  double octave = sample.range() / 2;  // there is one mode from here on
  double low = octave;
  double high = 0;
  int trial = 0;
  do {
    if (trial == 0) {
      trial = trials;
      octave /= 2;
      step = octave / kSteps;
      if (octave < kMinBandwidth) return {};
    }
    high = low;
    low = octave * std::exp2(static_cast<double>(--trial) / trials);
  } while (!has_too_many(low));

  for (int i = 0; i < kBisections; ++i) {
    const double middle = low + ((high - low) / 2);
    (has_too_many(middle) ? low : high) = middle;
  }
  return polish<Workgroup>(sample, interval, counter.count(low, step, INT_MAX).next, low);
}

}  // namespace ml::modes
