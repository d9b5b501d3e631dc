// The sections on what a model goes by: its features, and the members of an ensemble.
#include <algorithm>
#include <cmath>

#include "infra/evaluation/analysis.hpp"
#include "infra/report/sections.hpp"

namespace ml::report {

Html features_section(const ModelAnalysis& analysis) {
  constexpr std::size_t kMaxRows = 12;
  if (analysis.importance.empty()) return {};
  std::vector<FeatureImportance> shown = shown_by_importance(analysis);
  const std::string seen =
      concat("The model sees ", shown.size(), " of ", analysis.importance.size(), " features. ");
  std::erase_if(shown, [](const FeatureImportance& feature) { return feature.sharpe_lost == 0; });
  if (shown.empty())
    return section("Feature importance", note(seen + "None changes its result on validation."));
  shown.resize(std::min(shown.size(), kMaxRows));
  const double low = std::min(shown.back().sharpe_lost, 0.0);
  const double width = std::max(shown.front().sharpe_lost, 0.0) - low;
  std::vector<Row> rows;
  rows.reserve(shown.size());
  for (const auto& [name, lost, is_shown] : shown) {
    rows.push_back(
        {name, bar(-low / width, (lost - low) / width, lost < 0 ? "short" : "long"), ratio(lost)});
  }
  return section(
      "Feature importance",
      note(seen + "Each figure is the Sharpe ratio that it loses on validation when that "
                  "feature is held at its mean.") +
          table({}, rows));
}

Html ensemble_section(const ModelAnalysis& analysis) {
  if (!analysis.agreement) return {};
  const auto& [members, correlation, same_side, deviation] = *analysis.agreement;
  return section(
      "How far the members agree",
      note("On validation, each with an account of its own. Members that learned the same noise "
           "agree too, so this is no evidence of an edge.") +
          table({"Members", number(members)},
                {{"correlation of their exposures", ratio(correlation)},
                 {"bars at which none opposes another", share(std::floor(1000 * same_side) / 1000)},
                 {"deviation among their exposures", ratio(deviation)}}));
}

}  // namespace ml::report
