#pragma once

#include <cstdint>
#include <span>

#include <ml/base/verdict/track_record.hpp>

namespace ml {

// Trades the spans again at prices that were surely there. `agent` is their backtest as they are.
Result<CrossingTrack> crossing_track(std::span<const TradedSpan> spans, const Backtest& agent,
                                     std::uint64_t seed);

}  // namespace ml
