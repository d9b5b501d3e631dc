#include "infra/runs/scoring.hpp"

#include <algorithm>
#include <utility>

#include <ml/base/market/baselines.hpp>

namespace ml {
namespace {

ActionMix action_mix(const TrackRecord& record) {
  ActionMix mix;
  for (const Backtest& backtest : record.backtests) {
    for (const BacktestRow& row : backtest.rows) {
      const auto action = FactoredAction::from_index(row.action);
      ++mix.exposure.at(static_cast<int>(action.exposure));
      ++mix.order.at(static_cast<int>(action.order));
      ++mix.urgency.at(static_cast<int>(action.urgency));
    }
  }
  for (const std::span<double> branch :
       {std::span<double>(mix.exposure), {mix.order}, {mix.urgency}}) {
    for (double& share : branch) share /= static_cast<double>(record.agent.performance.bars);
  }
  return mix;
}

}  // namespace

Result<TrackRecord> trade(const Market& market, Span span, const StrategyFactory& make,
                          const RunOptions& options) {
  std::vector<Baseline> rivals = baselines(options.seed);
  if (options.data_file.empty()) rivals.push_back({"oracle", synthetic_oracle(options.synthetic)});
  return track_record(market, span, make, options.seed, rivals);
}

Scorecard make_scorecard(const TrackRecord& record, const RunOptions& options,
                         std::optional<Assessment> assessment) {
  Scorecard score{.data_file = options.data_file,
                  .symbol = options.data.symbol,
                  .first_time_ns = record.backtests.front().rows.front().time_ns,
                  .last_time_ns = record.periods.back().time_ns,
                  .periods_per_year = record.periods_per_year,
                  .market = options.market,
                  .agent = record.agent.performance,
                  .profit = record.profit,
                  .actions = action_mix(record),
                  .assessment = std::move(assessment)};
  for (const Track& rival : record.baselines) {
    score.baselines.push_back({rival.name, rival.performance});
    if (rival.name == "oracle" && rival.performance.net_log_return > 0) {
      score.oracle_share = score.agent.net_log_return / rival.performance.net_log_return;
    }
  }
  return score;
}

std::vector<std::string> score_warnings(const TrackRecord& record) {
  std::vector<std::string> warnings;
  for (const Backtest& backtest : record.backtests) {
    for (const std::string& warning : backtest.warnings) {
      if (std::ranges::find(warnings, warning) == warnings.end()) warnings.push_back(warning);
    }
  }
  const Performance& agent = record.agent.performance;
  if (agent.bars < kLeastVerdictBars) {
    warnings.push_back(concat("the scored span is short: ", agent.bars,
                              " bars cannot tell skill from luck; use a longer file"));
  }
  if (agent.trades == 0) warnings.emplace_back("the agent made no trade");
  if (std::ranges::any_of(record.backtests, &Backtest::ruined)) {
    warnings.emplace_back("the agent's account was ruined, and then stayed flat");
  }
  return warnings;
}

}  // namespace ml
