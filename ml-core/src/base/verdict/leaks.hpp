#pragma once

#include <span>
#include <string>
#include <vector>

#include <ml/base/market/backtest/strategies.hpp>

namespace ml {

// As TrackRecord::look_ahead, for the user's own features but those in `trusted`. `agent` is the
// backtest of the spans.
std::vector<std::string> find_leaks(std::span<const TradedSpan> spans, const Backtest& agent,
                                    std::span<const std::string> trusted);

}  // namespace ml
