#include <ml/base/statistics/track_record.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/statistics/cost_curve.hpp"

namespace ml {
namespace {

constexpr int kMostRefinements = 5;
constexpr double kLongestStride = 16;    // times the highest multiple so far
constexpr double kCostTolerance = 0.01;  // a share of the multiple

// The market's return is not the buy-and-hold baseline's. That one pays costs and can be halted, so
// a smaller constant position would beat it. It does share the account's carry and its breaks.
std::vector<Period> periods_of(const Market& market, Span span, const Backtest& agent) {
  const Rules<double> rules = market.rules();
  std::vector<Period> periods;
  periods.reserve(span.size() - 1);
  bool holds = false;
  for (std::int64_t index = span.begin + 1; index < span.end; ++index) {
    const MarketBar<double>& bar = market.columns()[index];
    const BacktestRow& row = agent.rows[index - span.begin];
    const double cash_return = -carry_cost(0.0, 1.0, rules, bar);
    double market_return = holds ? bar.close - carry_cost(1.0, 1.0, rules, bar) : cash_return;
    if (!holds && bar.session.takes_orders && bar.volume > 0) {
      market_return += bar.close - bar.open;
      holds = true;
    }
    holds = holds && bar.session.closing == Closing::kNone;
    periods.push_back({.time_ns = bar.time_ns,
                       .close = bar.price,
                       .exposure = row.position * bar.price * rules.multiplier / row.equity,
                       .market_return = market_return,
                       .cash_return = cash_return,
                       .regime = market.columns()[index - 1].regime});
  }
  return periods;
}

Track track_of(std::string name, const Backtest& result) {
  return {std::move(name), returns_of(result.rows), result.performance};
}

// The secant method. The return is nearly straight in the costs, so one step mostly does.
Status refine_cost_curve(TrackRecord& record, const auto& trade_at) {
  std::vector<CostPoint>& curve = record.cost_curve;
  const auto add = [&](double multiple) -> Status {
    ML_ASSIGN_OR_RETURN(const Backtest result, trade_at(multiple));
    curve.push_back({multiple, result.performance.net_log_return});
    std::ranges::sort(curve, {}, &CostPoint::multiple);
    return ok();
  };
  if (break_even_costs(record) == 0) ML_RETURN_IF_ERROR(add(0));
  if (record.doubled.returns == record.agent.returns) return ok();  // there are no costs
  for (int step = 0; step < kMostRefinements; ++step) {
    // By luck, higher costs can lead to better trades for a while.
    const double farthest = kLongestStride * curve.back().multiple;
    const double guess = std::min(break_even_costs(record).value_or(farthest), farthest);
    const auto is_near = [guess](const CostPoint& point) {
      return std::abs(point.multiple - guess) <= kCostTolerance * guess;
    };
    if (std::ranges::any_of(curve, is_near)) break;
    ML_RETURN_IF_ERROR(add(guess));
  }
  return ok();
}

}  // namespace

double TrackRecord::cash_log_return() const {
  double sum = 0;
  for (const Period& period : periods) sum += std::log1p(period.cash_return);
  return sum;
}

Result<TrackRecord> track_record(const Market& market, Span span, const StrategyFactory& make,
                                 std::uint64_t seed, std::span<const Baseline> baselines) {
  const auto trade_at = [&](double multiple) -> Result<Backtest> {
    ML_ASSIGN_OR_RETURN(const Strategy strategy, make(market));
    return backtest_at_costs(market, span, strategy, multiple, seed);
  };
  ML_ASSIGN_OR_RETURN(Backtest agent, trade_at(1));
  TrackRecord record{.periods_per_year = market.periods_per_year(),
                     .periods = periods_of(market, span, agent),
                     .agent = track_of("agent", agent),
                     .profit = agent.profit};
  record.backtests.push_back(std::move(agent));

  ML_ASSIGN_OR_RETURN(Backtest other, trade_at(2));
  record.doubled = track_of("doubled_costs", other);
  record.cost_curve = {{1, record.agent.performance.net_log_return},
                       {2, record.doubled.performance.net_log_return}};
  ML_RETURN_IF_ERROR(refine_cost_curve(record, trade_at));

  ML_ASSIGN_OR_RETURN(other, backtest(market, span, delayed(record.backtests.front()), seed));
  record.delayed = track_of("delayed", other);
  for (const Baseline& baseline : baselines) {
    ML_ASSIGN_OR_RETURN(other, backtest(market, span, baseline.strategy, seed));
    record.baselines.push_back(track_of(baseline.name, other));
  }
  return record;
}

std::optional<double> break_even_costs(const TrackRecord& record) {
  // The margin is for rounding, where an account that only earned interest is held against that.
  return multiple_at(record.cost_curve, record.cash_log_return() + 1e-12);
}

}  // namespace ml
