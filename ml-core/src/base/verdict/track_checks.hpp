#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/backtest/strategies.hpp>
#include <ml/base/verdict/track_record.hpp>

namespace ml {

// Trades the spans again at prices that were surely there. `agent` is their backtest as they are.
Result<CrossingTrack> crossing_track(std::span<const TradedSpan> spans, const Backtest& agent,
                                     std::uint64_t seed);

// As TrackRecord::look_ahead, for the user's own features but those in `trusted`. `agent` is the
// backtest of the spans.
std::vector<std::string> find_leaks(std::span<const TradedSpan> spans, const Backtest& agent,
                                    std::span<const std::string> trusted);

}  // namespace ml
