#include "base/statistics/modes/host.hpp"

#include <algorithm>
#include <cmath>

#include <hwy/contrib/sort/vqsort.h>

#include "base/finite.hpp"
#include "base/statistics/modes/search.hpp"

namespace ml::modes {
namespace {

Sample view(std::span<const double> sorted) {
  return {sorted.data(), static_cast<int>(sorted.size())};
}

}  // namespace

Status check(const ModeOptions& options) {
  if (options.modes < 1) {
    return error(ErrorKind::kConfiguration, "modes must be at least 1, not ", options.modes);
  }
  if (options.central > 0 && options.central <= 1) return ok();
  return error(ErrorKind::kConfiguration,
               "central is a share of the values, above 0 and at most 1, not ", options.central);
}

Status check(const SilvermanOptions& options) {
  if (options.resamples < 1) {
    return error(ErrorKind::kConfiguration, "resamples must be at least 1, not ",
                 options.resamples);
  }
  if (options.effective_size.value_or(1) < 1) {
    return error(ErrorKind::kConfiguration, "effective_size must be at least 1, or left empty");
  }
  return check(ModeOptions{options.modes, options.central});
}

Status status_of(BandwidthFlag flag) {
  if (flag == BandwidthFlag::kBadLength) {
    return error(ErrorKind::kShape, "a sample's length must be from 0 to the width of the batch");
  }
  if (flag != BandwidthFlag::kNotFinite) return ok();
  return error(ErrorKind::kNumerical,
               "a value of the sample, or its range, is not finite; leave such values out");
}

Result<std::vector<double>> sorted_copy(std::span<const double> sample) {
  if (std::ssize(sample) > kMaxValues) {
    return error(ErrorKind::kShape, "a sample can have ", kMaxValues, " values, not ",
                 sample.size());
  }
  if (!all_finite(sample)) return status_of(BandwidthFlag::kNotFinite);
  std::vector<double> sorted(sample.begin(), sample.end());
  sort(sorted);
  if (sorted.empty() || std::isfinite(view(sorted).range())) return sorted;
  return status_of(BandwidthFlag::kNotFinite);
}

void sort(std::span<double> values) {
  if (hwy::Sorter::HaveFloat64()) {
    hwy::Sorter()(values.data(), values.size(), hwy::SortAscending());
  } else {
    std::ranges::sort(values);
  }
}

Solution solve_sorted(std::span<const double> sorted, const ModeOptions& options) {
  Grid grid;
  return solve<SingleThread>(view(sorted), options, grid);
}

int count_sorted(std::span<const double> sorted, double central, double bandwidth, int enough) {
  if (sorted.empty()) return 0;
  Grid grid;
  return count_at<SingleThread>(view(sorted), central, std::max(bandwidth, kMinBandwidth), enough,
                                grid);
}

Resampler resampler_of(std::span<const double> sorted, const SilvermanOptions& options) {
  const Sample sample = view(sorted);
  const double bandwidth = solve_sorted(sorted, {options.modes, options.central}).bandwidth;
  if (bandwidth == 0) return {};
  const double median = sorted[sorted.size() / 2];
  double mean = 0;
  for (const double value : sorted) mean += (value - median) / sample.size;
  mean += median;
  double variance = 0;  // in squared bandwidths
  for (const double value : sorted) variance += std::pow((value - mean) / bandwidth, 2);
  variance /= sample.size;
  return {.sample = sample,
          .random = Random(options.seed, Stream::kSilverman),
          .length = std::min(sample.size, options.effective_size.value_or(sample.size)),
          .bandwidth = bandwidth,
          .centre = median,
          .shrink = 1 / std::sqrt(1 + (1 / variance))};
}

}  // namespace ml::modes
