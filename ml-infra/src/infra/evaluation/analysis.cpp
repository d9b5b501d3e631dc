#include "infra/evaluation/analysis.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include <ml/base/detail/figures.hpp>

namespace ml {

void add_analysis(const ModelAnalysis& analysis, Json& summary) {
  if (analysis.importance.empty()) return;
  summary["shown_features"] = Json::array();
  for (const auto& [name, sharpe_lost, is_shown] : analysis.importance) {
    summary["importance"][name] = sharpe_lost;
    if (is_shown) summary["shown_features"].push_back(name);
  }
  if (!analysis.agreement) return;
  summary["ensemble"] = {{"size", analysis.agreement->members},
                         {"correlation", or_null(analysis.agreement->correlation)},
                         {"same_side", analysis.agreement->same_side},
                         {"deviation", analysis.agreement->deviation}};
}

ModelAnalysis analysis_from(const Json& summary) {
  ModelAnalysis analysis;
  if (!summary.contains("importance")) return analysis;
  const std::vector<std::string> shown = summary.at("shown_features");
  for (const auto& [name, value] : summary["importance"].items()) {
    const double sharpe_lost = value;
    analysis.importance.push_back({name, sharpe_lost, std::ranges::count(shown, name) > 0});
  }
  if (!summary.contains("ensemble")) return analysis;
  const Json& json = summary["ensemble"];
  Agreement& agreement = analysis.agreement.emplace();
  json.at("size").get_to(agreement.members);
  if (!json.at("correlation").is_null()) agreement.correlation = json["correlation"].get<double>();
  json.at("same_side").get_to(agreement.same_side);
  json.at("deviation").get_to(agreement.deviation);
  return analysis;
}

std::vector<FeatureImportance> shown_by_importance(const ModelAnalysis& analysis) {
  std::vector<FeatureImportance> shown = analysis.importance;
  std::erase_if(shown, [](const FeatureImportance& feature) { return !feature.is_shown; });
  std::ranges::stable_sort(shown, std::greater(), &FeatureImportance::sharpe_lost);
  return shown;
}

std::vector<Fact> analysis_facts(const ModelAnalysis& analysis) {
  constexpr std::size_t kNamed = 3;
  if (analysis.importance.empty()) return {};
  const std::vector<FeatureImportance> shown = shown_by_importance(analysis);
  std::string features = concat("it sees ", shown.size(), " of ", analysis.importance.size());
  for (std::size_t at = 0; at < std::min(shown.size(), kNamed) && shown[at].sharpe_lost > 0; ++at) {
    features += concat(at == 0 ? "; in Sharpe ratio on validation it owes " : ", ",
                       figure(shown[at].sharpe_lost, 2), " to ", shown[at].name);
  }
  std::vector<Fact> facts = {{"Features", features}};
  if (const auto& agreement = analysis.agreement) {
    facts.push_back(
        {"Ensemble", concat(agreement->members, " members; on validation none opposes another at ",
                            std::floor(100 * agreement->same_side), "% of the bars",
                            agreement->correlation ? ", and their exposures correlate at " +
                                                         figure(*agreement->correlation, 2)
                                                   : "")});
  }
  return facts;
}

}  // namespace ml
