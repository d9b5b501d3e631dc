#pragma once

#include <cstdint>
#include <vector>

#include <ml/base/market/data/spans.hpp>
#include <ml/base/status.hpp>

namespace ml {

// Whether a later fold also trains on the oldest bars, or on as many bars as the first.
enum class FoldWindow : std::uint8_t { kExpanding, kRolling };

// Cuts the test span of `whole` into `count` spans that follow one another. The first fold trains
// and validates as `whole` does. Each later one keeps those gaps and that length of validation, and
// moves them up to its own test span.
Result<std::vector<Spans>> lay_out_folds(const Spans& whole, int count, FoldWindow window);

// The latest fold that there can be. Its test span is the least that a split allows.
Spans latest_window(const Spans& whole, FoldWindow window);

}  // namespace ml
