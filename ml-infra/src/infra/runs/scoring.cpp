#include "infra/runs/scoring.hpp"

#include <ml/base/market/baselines.hpp>

namespace ml {
namespace {

constexpr std::int64_t kFewBars = 250;

ActionMix action_mix(std::span<const BacktestRow> rows) {
  ActionMix mix;
  for (const BacktestRow& row : rows) {
    const auto action = FactoredAction::from_index(row.action);
    ++mix.exposure.at(static_cast<int>(action.exposure));
    ++mix.order.at(static_cast<int>(action.order));
    ++mix.urgency.at(static_cast<int>(action.urgency));
  }
  for (const std::span<double> branch :
       {std::span<double>(mix.exposure), {mix.order}, {mix.urgency}}) {
    for (double& share : branch) share /= static_cast<double>(rows.size());
  }
  return mix;
}

DataOptions with_account_columns(const RunOptions& options) {
  DataOptions data = options.data;
  const std::string& spread = options.market.costs.spread_column;
  const CarryOptions& carry = options.market.carry;
  if (!spread.empty()) data.extra_columns.push_back({.name = spread});
  if (!carry.funding_column.empty()) {
    data.extra_columns.push_back({.name = carry.funding_column, .adds_up = !carry.funding_hours});
  }
  return data;
}

}  // namespace

Result<BarFile> load_bars(const RunOptions& options) {
  if (!options.data_file.empty())
    return read_bar_file(options.data_file, with_account_columns(options));
  if (!options.data.symbol.empty()) {
    return error(ErrorKind::kConfiguration, "the symbol '", options.data.symbol,
                 "' needs a file that holds it; give one with --data");
  }
  if (!options.data.extra_features.empty() || !options.data.interval.empty()) {
    return error(ErrorKind::kConfiguration,
                 "data.extra_features and data.interval need a file; give one with --data");
  }
  ML_ASSIGN_OR_RETURN(Bars bars, synthetic_bars(options.synthetic));
  return BarFile{.bars = std::move(bars)};
}

Status name_data(const Status& status, const RunOptions& options) {
  if (kind_of(status) != ErrorKind::kData) return status;
  return with_context(status, options.data_file.empty() ? "synthetic.bars" : options.data_file);
}

Result<Scorecard> make_scorecard(const Backtest& agent, const Market& market, Span span,
                                 const RunOptions& options) {
  Scorecard score{.data_file = options.data_file,
                  .first_time_ns = agent.rows.front().time_ns,
                  .last_time_ns = agent.rows.back().time_ns,
                  .periods_per_year = market.periods_per_year(),
                  .market = options.market,
                  .agent = agent.performance,
                  .profit = agent.profit,
                  .actions = action_mix(agent.rows)};

  std::vector<Baseline> rivals = baselines(options.seed);
  if (score.is_synthetic()) rivals.push_back({"oracle", synthetic_oracle(options.synthetic)});
  for (const Baseline& rival : rivals) {
    ML_ASSIGN_OR_RETURN(const Backtest result,
                        backtest(market, span, rival.strategy, options.seed));
    score.baselines.push_back({rival.name, result.performance});
  }
  if (score.is_synthetic()) {
    const double oracle = score.baselines.back().performance.net_log_return;
    if (oracle > 0) score.oracle_share = score.agent.net_log_return / oracle;
  }
  return score;
}

std::vector<std::string> score_warnings(const Backtest& agent) {
  std::vector<std::string> warnings = agent.warnings;
  if (agent.performance.bars < kFewBars) {
    warnings.push_back(concat("the scored span is short: ", agent.performance.bars,
                              " bars cannot tell skill from luck; use a longer file"));
  }
  if (agent.performance.trades == 0) warnings.emplace_back("the agent made no trade");
  if (agent.ruined) warnings.emplace_back("the agent's account was ruined, and then stayed flat");
  return warnings;
}

}  // namespace ml
