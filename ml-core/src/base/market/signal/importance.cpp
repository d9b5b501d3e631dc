#include <ml/base/market/signal/importance.hpp>

#include <algorithm>
#include <array>

namespace ml {

Result<std::vector<FeatureImportance>> feature_importance(const Panel& panel, Span span,
                                                          const SpanStrategyFactory& make,
                                                          std::uint64_t seed) {
  ML_RETURN_IF_ERROR(check_span(span, panel.size()));
  const auto performance_on = [&](const Panel& shown) -> Result<Performance> {
    ML_ASSIGN_OR_RETURN(const Strategy strategy, make(shown, span));
    ML_ASSIGN_OR_RETURN(const Backtest result, backtest(shown, span, strategy, seed));
    return result.performance;
  };
  ML_ASSIGN_OR_RETURN(const Performance whole, performance_on(panel));
  std::vector<FeatureImportance> all;
  for (int feature = 0; feature < std::ssize(panel.feature_names()); ++feature) {
    all.push_back({.name = panel.feature_names()[feature],
                   .is_shown = panel.fit().normalizer.scale[feature] != 0});
    if (!all.back().is_shown || whole.trades == 0) continue;
    ML_ASSIGN_OR_RETURN(const Performance without,
                        performance_on(panel.hiding(std::array{feature})));
    all.back().sharpe_lost = whole.sharpe.value_or(0) - without.sharpe.value_or(0);
  }
  return all;
}

}  // namespace ml
