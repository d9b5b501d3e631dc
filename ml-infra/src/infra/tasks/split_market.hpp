#pragma once

#include "infra/tasks/data_cache.hpp"

namespace ml {

// The spans of `bars`, with at least `min_gap` bars between them.
Result<Spans> split_with_gap(const Bars& bars, const RunOptions& options, int min_gap);

// Settles the options that follow from the data: the unit of the volume, and the lot.
void settle_by_data(const MarketData& data, Span train, RunOptions& options);

}  // namespace ml
