#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>

namespace ml {

struct FeatureImportance {
  std::string name;
  double sharpe_lost = 0;  // yearly and net, when the feature is held at its training mean
  bool is_shown = true;    // one that is not has no importance
};

// Gives a model's strategy for a span of a market.
using SpanStrategyFactory = std::function<Result<Strategy>(const Panel&, Span)>;

// Calls a job with each index below a count, perhaps on several threads.
using ForEach = std::function<void(int, const std::function<void(int)>&)>;

inline void in_turn(int count, const std::function<void(int)>& job) {
  for (int at = 0; at < count; ++at) job(at);
}

// For each of the market's features, by one backtest of `span` without it. Two features that are
// alike may stand in for each other, so the figures do not add up. Of a model that makes no trade
// they are all 0.
Result<std::vector<FeatureImportance>> feature_importance(const Panel& panel, Span span,
                                                          const SpanStrategyFactory& make,
                                                          std::uint64_t seed = 0,
                                                          const ForEach& for_each = in_turn);

}  // namespace ml
