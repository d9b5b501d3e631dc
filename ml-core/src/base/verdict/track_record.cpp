#include <ml/base/verdict/track_record.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/market/backtest/simulation.hpp"
#include "base/verdict/track_checks.hpp"

namespace ml {
namespace {

constexpr int kMaxRefinements = 5;
constexpr double kMaxCostStep = 16;      // times the highest multiple so far
constexpr double kCostTolerance = 0.01;  // a share of the multiple

// The market's return is not the buy-and-hold baseline's. That one pays costs and can be halted, so
// a smaller constant position would beat it. It does share the account's carry and its breaks.
std::vector<Period> periods_of(std::span<const TradedSpan> spans, const Backtest& agent) {
  std::vector<Period> periods;
  periods.reserve(agent.rows.size() - 1);
  const MarketBar<double>* before = nullptr;
  bool holds = false;
  for (const auto& [market, span, make] : spans) {
    const Rules<double> rules = market.rules();
    for (std::int64_t index = span.begin; index < span.end; ++index) {
      const MarketBar<double>* const now = std::exchange(before, &market.columns()[index]);
      if (now == nullptr) continue;
      const MarketBar<double> bar = bar_after(*now, market, index);
      const double cash_return = -carry_cost(0.0, 1.0, rules, bar);
      double market_return = holds ? bar.close - carry_cost(1.0, 1.0, rules, bar) : cash_return;
      if (!holds && bar.session.takes_orders && bar.volume > 0) {
        market_return += bar.close - bar.open;
        holds = true;
      }
      if (holds) market_return -= bar.funding_within;
      holds = holds && bar.session.closing == Closing::kNone;
      periods.push_back({.time_ns = bar.time_ns,
                         .close = bar.price,
                         .exposure = exposure_of(agent.rows[periods.size() + 1]),
                         .market_return = market_return,
                         .cash_return = cash_return,
                         .regime = now->regime});
    }
  }
  return periods;
}

// The rates that the user has given stay.
Stress high_costs(const CarryOptions& carry) {
  const bool is_funded = !carry.funding_column.empty();
  const bool lends_cash = !is_funded && carry.long_rate == 0 && carry.cash_rate == 0;
  const bool lends_units = !is_funded && carry.short_rate == 0;
  return [=](StepInputs& in) {
    Rules<double>& rules = in.rules;
    rules.taker_fee = std::max(rules.taker_fee, (kHighCostBps * kBasisPoint) - in.now.half_spread);
    rules.maker_fee = std::max(rules.maker_fee, kHighCostBps * kBasisPoint);
    if (lends_units) rules.short_rate = -kHighShortFee;
    const double value = in.position.units * in.now.price * rules.multiplier;
    if (lends_cash && value > in.account.equity) {
      rules.long_rate = -kHighLoanRate * (value - in.account.equity) / value;
    }
  };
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
  for (int step = 0; step < kMaxRefinements; ++step) {
    // By luck, higher costs can lead to better trades for a while.
    const double farthest = kMaxCostStep * curve.back().multiple;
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

Result<TrackRecord> track_record(std::vector<TradedSpan> spans, TrackOptions options) {
  const std::uint64_t seed = options.seed;
  TrackRecord record;
  ML_ASSIGN_OR_RETURN(record.backtest, simulate(spans, seed));
  record.periods_per_year = periods_per_year(spans);
  record.periods = periods_of(spans, record.backtest);
  record.agent = track_of("agent", record.backtest);
  Span rows;
  for (const TradedSpan& traded : spans) {
    rows = {rows.end, rows.end + traded.span.size()};
    record.by_span.push_back(performance_of(record.backtest, rows, record.periods_per_year));
  }

  const auto trade_at = [&](double multiple) {
    return simulate(spans, seed, cost_multiple(multiple));
  };
  ML_ASSIGN_OR_RETURN(Backtest other, trade_at(2));
  record.doubled = track_of("doubled_costs", other);
  record.cost_curve = {{1, record.agent.performance.net_log_return},
                       {2, record.doubled.performance.net_log_return}};
  ML_RETURN_IF_ERROR(refine_cost_curve(record, trade_at));
  if (const MarketOptions& terms = spans.front().market.options();
      !terms.costs.are_stated() && !options.is_synthetic) {
    ML_ASSIGN_OR_RETURN(other, simulate(spans, seed, high_costs(terms.carry)));
    record.high_costs = track_of("high_costs", other);
  }
  ML_ASSIGN_OR_RETURN(record.crossing, crossing_track(spans, record.backtest, seed));

  const Strategy late = delayed(record.backtest);
  ML_ASSIGN_OR_RETURN(other, simulate(traded_by(late, spans), seed));
  record.delayed = track_of("delayed", other);
  for (const Baseline& baseline : options.baselines) {
    const Strategy fresh = baseline.strategy;
    ML_ASSIGN_OR_RETURN(other, simulate(traded_by(fresh, spans), seed));
    record.baselines.push_back(track_of(baseline.name, other));
  }
  record.look_ahead = find_leaks(spans, record.backtest, options.trusted_features);
  record.spans = std::move(spans);
  record.options = std::move(options);
  return record;
}

Result<TrackRecord> track_record(const Market& market, Span span, const StrategyFactory& make,
                                 std::uint64_t seed, std::span<const Baseline> baselines) {
  return track_record({{market, span, make}}, {seed, {baselines.begin(), baselines.end()}});
}

Result<TrackRecord> join(std::span<const TrackRecord> records) {
  std::vector<TradedSpan> spans;
  for (const TrackRecord& record : records) {
    spans.insert(spans.end(), record.spans.begin(), record.spans.end());
  }
  return track_record(std::move(spans), records.empty() ? TrackOptions() : records.front().options);
}

// The curve is linear between its points and past its ends. The search starts at the actual costs.
std::optional<double> break_even_costs(const TrackRecord& record) {
  // The margin is for rounding, where an account that only earned interest is held against that.
  const double level = record.cash_log_return() + 1e-12;
  const std::vector<CostPoint>& curve = record.cost_curve;
  const auto pays = [&](std::size_t point) { return curve[point].net_log_return > level; };
  std::size_t left = std::ranges::find(curve, 1.0, &CostPoint::multiple) - curve.begin();
  while (left > 0 && !pays(left)) --left;
  if (!pays(left)) return 0;
  while (left + 2 < curve.size() && pays(left + 1)) ++left;
  const CostPoint& from = curve[left];
  const CostPoint& to = curve[left + 1];
  const double slope = (to.net_log_return - from.net_log_return) / (to.multiple - from.multiple);
  if (slope >= 0) return std::nullopt;
  return from.multiple + ((from.net_log_return - level) / -slope);
}

std::optional<double> break_even_bps(const TrackRecord& record) {
  if (record.agent.performance.trades == 0) return std::nullopt;
  const double multiplier = record.spans.front().market.options().instrument.multiplier;
  double turnover = 0;
  double before_costs = record.agent.performance.net_log_return - record.cash_log_return();
  auto row = record.backtest.rows.begin();
  for (const OrderRecord& order : record.backtest.orders) {
    while (std::next(row)->time_ns < order.time_ns) ++row;
    turnover += std::abs(order.filled) * multiplier * order.price / row->equity;
    before_costs += (order.fee + order.spread) / row->equity;
  }
  return std::max(before_costs, 0.0) / turnover / kBasisPoint;
}

}  // namespace ml
