#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ml/base/statistics/modes.hpp>
#include <ml/base/status.hpp>

namespace ml {

inline constexpr int kMinValuesForModes = 30;
inline constexpr double kModesLevel = 0.05;

struct DensityPoint {
  double at = 0;
  double density = 0;
};

struct SeriesModes {
  std::int64_t size = 0;
  int effective_size = 0;  // the independent values that the series is worth, from 10 to 25,000
  SilvermanTest test;      // of one mode against more

  // The density with the fewest modes that the test accepts, up to four, and those modes.
  double bandwidth = 0;
  std::vector<DensityPoint> curve;  // over the central 98%; empty if the series hardly ever moves
  std::vector<DensityPoint> modes;

  bool has_several() const { return test.p_value < kModesLevel; }
};

// Silverman's test for values in order of time. A series that wanders slowly lingers in places by
// chance, so each resample is only as long as the series is worth.
Result<SeriesModes> find_modes(std::span<const double> series, std::uint64_t seed = 0);

}  // namespace ml
