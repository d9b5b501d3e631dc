#pragma once

#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>

// The headers in this folder are written once for both devices. A workgroup of threads works on one
// sample, all of its threads take the same branches, and all get the same result.
namespace ml::modes {

// The workgroup of a CPU. Unlike those of ml::launch it needs no LibTorch, and it works in fp64.
struct SingleThread {
  static constexpr int kThreads = 1;
  static int rank() { return 0; }

  // Waits for the whole workgroup, and makes what it wrote visible to it.
  static void sync() {}

  static void add(std::uint64_t& shared, std::uint64_t amount) { shared += amount; }

  // Every thread's value, joined with + in a fixed order. It also syncs.
  template <class T>
  static T sum(const T& value) {
    return value;
  }
};

// Values in ascending order.
struct Sample {
  const double* values;
  int size;

  // The first index whose value passes a test that all later ones pass too, or `size`.
  template <class Test>
  ML_HOST_DEVICE int first_where(const Test& passes) const {
    int low = 0;
    for (int high = size; low < high;) {
      const int middle = low + ((high - low) / 2);
      if (passes(values[middle])) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  ML_HOST_DEVICE int first_from(double limit) const {
    return first_where([=](double x) { return x >= limit; });
  }
  ML_HOST_DEVICE int first_above(double limit) const {
    return first_where([=](double x) { return x > limit; });
  }
  ML_HOST_DEVICE double range() const { return values[size - 1] - values[0]; }
};

// An end of the central interval, between the last value inside and the first outside. On either,
// or halfway, rounding would decide whether their modes count, apart or merged.
struct Bound {
  static constexpr double kWayOut = 0.4;

  double inside;
  double outside;  // infinite if there is none

  ML_HOST_DEVICE double at() const { return inside + (kWayOut * (outside - inside)); }
};

struct Interval {
  int begin;  // the indices of the values inside
  int end;
  Bound low;
  Bound high;
};

// Leaves out as many values on either side, but never some of several equal ones.
ML_HOST_DEVICE inline Interval central_interval(const Sample& sample, double share) {
  int tail = static_cast<int>((sample.size * (1 - share) / 2) + 1e-6);
  if (tail > (sample.size - 1) / 2) tail = (sample.size - 1) / 2;
  const double* x = sample.values;
  const int begin = sample.first_from(x[tail]);
  const int end = sample.first_above(x[sample.size - 1 - tail]);
  return {begin,
          end,
          {x[begin], begin > 0 ? x[begin - 1] : -HUGE_VAL},
          {x[end - 1], end < sample.size ? x[end] : HUGE_VAL}};
}

}  // namespace ml::modes
