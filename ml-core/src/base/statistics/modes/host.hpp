#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ml/base/statistics/modes.hpp>
#include <ml/base/status.hpp>

#include "base/statistics/modes/polish.hpp"
#include "base/statistics/modes/resampler.hpp"

// The CPU's back end, and the checks that the functions on spans and on tensors share.
namespace ml::modes {

inline constexpr std::int64_t kMaxValues = 2'000'000'000;

Status check(const ModeOptions& options);
Status check(const SilvermanOptions& options);

// The error that a flag stands for, if any.
Status status_of(BandwidthFlag flag);

// An error if a value is not finite.
Result<std::vector<double>> sorted_copy(std::span<const double> sample);

// For finite values.
void sort(std::span<double> values);
Solution solve_sorted(std::span<const double> sorted, const ModeOptions& options);
int count_sorted(std::span<const double> sorted, double central, double bandwidth, int enough);

// At the critical bandwidth of `sorted`, which it points to. At 0 there is nothing to resample.
Resampler resampler_of(std::span<const double> sorted, const SilvermanOptions& options);

// How many independent values would give a mean as precise as that of `series`, at most its length.
double effective_size(std::span<const double> series);

}  // namespace ml::modes
