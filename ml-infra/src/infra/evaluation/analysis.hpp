#pragma once

#include <string>
#include <vector>

#include <ml/infra/evaluation/summary.hpp>

#include "infra/text/json.hpp"

// A ModelAnalysis, as a summary holds it and in words.
namespace ml {

void add_analysis(const ModelAnalysis& analysis, Json& summary);

// Throws a Json::exception where the summary is damaged.
ModelAnalysis analysis_from(const Json& summary);

// The features that the model sees, the most important first.
std::vector<FeatureImportance> shown_by_importance(const ModelAnalysis& analysis);

std::vector<Fact> analysis_facts(const ModelAnalysis& analysis);

}  // namespace ml
