#include <ml/base/market/signal/importance.hpp>

#include <algorithm>
#include <array>

namespace ml {

Result<std::vector<FeatureImportance>> feature_importance(const Panel& panel, Span span,
                                                          const SpanStrategyFactory& make,
                                                          std::uint64_t seed,
                                                          const ForEach& for_each) {
  ML_RETURN_IF_ERROR(check_span(span, panel.size()));
  const auto performance_on = [&](const Panel& shown) -> Result<Performance> {
    ML_ASSIGN_OR_RETURN(const Strategy strategy, make(shown, span));
    ML_ASSIGN_OR_RETURN(const Backtest result, backtest(shown, span, strategy, seed));
    return result.performance;
  };
  ML_ASSIGN_OR_RETURN(const Performance whole, performance_on(panel));
  std::vector<FeatureImportance> all;
  std::vector<int> tried;
  for (int feature = 0; feature < std::ssize(panel.feature_names()); ++feature) {
    all.push_back({.name = panel.feature_names()[feature],
                   .is_shown = panel.fit().normalizer.scale[feature] != 0});
    if (all.back().is_shown && whole.trades > 0) tried.push_back(feature);
  }
  std::vector<Result<Performance>> without(tried.size());
  const auto leave_out = [&](int at) {
    without[at] = performance_on(panel.hiding(std::array{tried[at]}));
  };
  for_each(static_cast<int>(tried.size()), leave_out);
  for (int at = 0; at < std::ssize(tried); ++at) {
    ML_ASSIGN_OR_RETURN(const Performance own, without[at]);
    all[tried[at]].sharpe_lost = whole.sharpe.value_or(0) - own.sharpe.value_or(0);
  }
  return all;
}

}  // namespace ml
