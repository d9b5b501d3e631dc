#pragma once

#include <span>
#include <vector>

#include <ml/base/market/data/spans.hpp>

// The grid on which prices traded. `adjustments` are those of kAdjustmentColumn, or empty.
namespace ml {

// The coarsest round step, such as 0.25 or 0.01, on which nearly all of the span's latest prices
// lie. Without one it is the smallest step between prices, and 0 if they never move.
double infer_tick(const Bars& bars, std::span<const double> adjustments, Span span);

// For each bar of `span`, the step of which nearly all moves around it are multiples, or else the
// smallest step. A few prints between two ticks do not hide it, and it follows a change of tick.
std::vector<double> local_ticks(const Bars& bars, std::span<const double> adjustments, Span span);

}  // namespace ml
