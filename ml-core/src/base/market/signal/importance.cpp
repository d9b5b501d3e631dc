#include <ml/base/market/signal/importance.hpp>

#include <algorithm>
#include <array>

namespace ml {

Result<std::vector<FeatureImportance>> feature_importance(const Market& market, Span span,
                                                          const SpanStrategyFactory& make,
                                                          int lookback, std::uint64_t seed) {
  ML_RETURN_IF_ERROR(check_span(span, market.size()));
  const std::int64_t history = std::min<std::int64_t>(span.begin, lookback);
  const Market part = market.part({span.begin - history, span.end});
  const Span scored{history, part.size()};
  const auto performance_on = [&](const Market& shown) -> Result<Performance> {
    ML_ASSIGN_OR_RETURN(const Strategy strategy, make(shown, scored));
    ML_ASSIGN_OR_RETURN(const Backtest result, backtest(shown, scored, strategy, seed));
    return result.performance;
  };
  ML_ASSIGN_OR_RETURN(const Performance whole, performance_on(part));
  std::vector<FeatureImportance> all;
  for (int feature = 0; feature < std::ssize(market.feature_names()); ++feature) {
    all.push_back({.name = market.feature_names()[feature],
                   .is_shown = market.fit().normalizer.scale[feature] != 0});
    if (!all.back().is_shown || whole.trades == 0) continue;
    ML_ASSIGN_OR_RETURN(const Performance without,
                        performance_on(part.hiding(std::array{feature})));
    all.back().sharpe_lost = whole.sharpe.value_or(0) - without.sharpe.value_or(0);
  }
  return all;
}

}  // namespace ml
