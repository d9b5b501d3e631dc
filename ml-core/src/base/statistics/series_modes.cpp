#include <ml/base/statistics/series_modes.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "base/statistics/modes/host.hpp"
#include "base/statistics/sums.hpp"

namespace ml {
namespace {

using Curve = std::vector<DensityPoint>;

constexpr int kMaxModes = 4;
constexpr double kCentral = SilvermanOptions{}.central;

// Fewer values would hide even two sharp peaks, and more only cost time.
constexpr double kMinResampleSize = 10;
constexpr double kMaxResampleSize = 25'000;

// Modes depend on neither mean nor variance, but on the fourth moment and beyond. In a Gaussian
// process those forget their past four times as fast as the level, and twice as fast as its
// distance from the middle. Either can persist without the other, and outliers would hide that.
int independent_values(std::vector<double> clamped, double median) {
  const double by_level = modes::effective_size(clamped);
  for (double& value : clamped) value = std::abs(value - median);
  const double worth = std::min(4 * by_level, 2 * modes::effective_size(clamped));
  return std::min(static_cast<int>(std::clamp(worth, kMinResampleSize, kMaxResampleSize)),
                  static_cast<int>(clamped.size()));
}

Curve density_of(const modes::Sample& sample, double bandwidth) {
  constexpr int kPoints = 401;
  const modes::Interval shown = modes::central_interval(sample, 0.98);
  const double from = shown.low.inside - (2 * bandwidth);
  const double width = shown.high.inside + (2 * bandwidth) - from;
  const double unit = std::numbers::inv_sqrtpi / std::numbers::sqrt2 / bandwidth / sample.size;
  Curve curve(kPoints);
  for (int point = 0; point < kPoints; ++point) {
    const double at = from + (width * point / (kPoints - 1));
    const int end = sample.first_above(at + (6 * bandwidth));
    double sum = 0;
    for (int i = sample.first_from(at - (6 * bandwidth)); i < end; ++i) {
      sum += std::exp(-std::pow((sample.values[i] - at) / bandwidth, 2) / 2);
    }
    curve[point] = {at, sum * unit};
  }
  return curve;
}

// The `count` highest, from left to right.
Curve peaks_of(const Curve& curve, int count) {
  Curve peaks;
  for (std::size_t i = 1; i + 1 < curve.size(); ++i) {
    if (curve[i].density > curve[i - 1].density && curve[i].density >= curve[i + 1].density) {
      peaks.push_back(curve[i]);
    }
  }
  std::ranges::sort(peaks, std::greater(), &DensityPoint::density);
  if (std::ssize(peaks) > count) peaks.resize(count);
  std::ranges::sort(peaks, {}, &DensityPoint::at);
  return peaks;
}

}  // namespace

Result<SeriesModes> find_modes(std::span<const double> series, std::uint64_t seed) {
  if (std::ssize(series) < kMinValuesForModes) {
    return error(ErrorKind::kData, "a test of modes needs ", kMinValuesForModes, " values, not ",
                 series.size());
  }
  ML_ASSIGN_OR_RETURN(const std::vector<double> sorted, modes::sorted_copy(series));
  const modes::Sample sample{sorted.data(), static_cast<int>(sorted.size())};
  const modes::Interval centre = modes::central_interval(sample, kCentral);
  const double median = sorted[sorted.size() / 2];
  std::vector<double> clamped(series.begin(), series.end());
  for (double& value : clamped) value = std::clamp(value, centre.low.inside, centre.high.inside);

  SeriesModes found{.size = sample.size, .effective_size = independent_values(clamped, median)};
  SilvermanOptions options{.effective_size = found.effective_size, .seed = seed};
  ML_ASSIGN_OR_RETURN(found.test, silverman_test(sorted, options));
  if (found.test.critical_bandwidth == 0) return found;

  SilvermanTest accepted = found.test;
  double merges_at = HUGE_VAL;
  while (accepted.p_value < kModesLevel && options.modes < kMaxModes) {
    merges_at = accepted.critical_bandwidth;
    ++options.modes;
    ML_ASSIGN_OR_RETURN(accepted, silverman_test(sorted, options));
  }

  // Silverman's rule of thumb, as far as it gives the accepted number of modes.
  const double spread = std::sqrt(sums_around(median, clamped).squares / sample.size);
  const double usual = 0.9 * spread * std::pow(sample.size, -0.2);
  found.bandwidth = std::min(std::max(usual, 1.1 * accepted.critical_bandwidth),
                             (accepted.critical_bandwidth + merges_at) / 2);
  found.curve = density_of(sample, found.bandwidth);
  found.modes = peaks_of(found.curve, options.modes);
  return found;
}

}  // namespace ml
