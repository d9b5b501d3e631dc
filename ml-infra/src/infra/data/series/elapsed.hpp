#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <ml/base/market/data/bars.hpp>

// Times go from 1700 to 2199, and nanoseconds in 64 bits count only 292 years.
namespace ml::data {

inline constexpr std::int64_t kNanosPerHour = 3600 * kNanosPerSecond;

// It stops at the largest number.
inline std::int64_t nanos_between(std::int64_t earlier_ns, std::int64_t later_ns) {
  const auto nanos = static_cast<std::uint64_t>(later_ns) - static_cast<std::uint64_t>(earlier_ns);
  return static_cast<std::int64_t>(std::min<std::uint64_t>(nanos, INT64_MAX));
}

// At most 20 years, which can be taken from any time.
inline std::int64_t interval_nanos(double interval_s) {
  return std::llround(std::min(interval_s, 20 * 365 * 86'400.0) * 1e9);
}

}  // namespace ml::data
