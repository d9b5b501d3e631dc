#pragma once

#include <cstdint>
#include <vector>

#include <ml/base/market/data/bars.hpp>

#include "infra/data/quotes/events.hpp"

namespace ml::data {

// For each bar of this length, the ask less the bid of the last valid quote before its end. NaN
// where none has come since the bar before.
Result<std::vector<double>> closing_spreads(const Bars& bars, std::int64_t length_ns,
                                            const EventInputs& quotes, Findings& findings);

}  // namespace ml::data
