#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ml/base/statistics/verdict.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/runs/summary.hpp>

// What all commands that score share, so that they give the same numbers:
//
//   ML_ASSIGN_OR_RETURN(auto record, trade(market, span, policy_strategy(policy), options));
//   Scorecard score = make_scorecard(record, options, assess(record, {.looks = looks}));
namespace ml {

// A strategy's track record on `span`, beside the baselines.
Result<TrackRecord> trade(const Market& market, Span span, const StrategyFactory& make,
                          const RunOptions& options);

// Of one span, or of several that were joined.
Scorecard make_scorecard(const TrackRecord& record, const RunOptions& options,
                         std::optional<Assessment> assessment);

// Reasons to read a result with care.
std::vector<std::string> score_warnings(const TrackRecord& record);

}  // namespace ml
