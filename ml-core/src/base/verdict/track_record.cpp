#include <ml/base/verdict/track_record.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include <ml/base/detail/parallel.hpp>

#include "base/market/backtest/simulation.hpp"
#include "base/verdict/track_checks.hpp"

namespace ml {
namespace {

constexpr int kMaxRefinements = 5;
constexpr double kMaxCostStep = 16;      // times the highest multiple so far
constexpr double kCostTolerance = 0.01;  // a share of the multiple

std::vector<Period> periods_of(std::span<const MarketPeriod> market, const Backtest& agent) {
  std::vector<Period> periods(market.size());
  for (std::size_t at = 0; at < periods.size(); ++at) {
    const BacktestRow& row = agent.rows[at + 1];
    periods[at] = {
        row.time_ns,     row.close,         market[at].exposure,    market[at].risk_parity,
        row.cash_return, market[at].regime, market[at].equal_weight};
  }
  return periods;
}

// For the instruments whose costs are not stated. The rates that the user has given stay.
Stress high_costs(const Panel& panel) {
  return [&panel](StepInputs& in) {
    const MarketOptions& own = panel.market(in.instrument).options();
    if (own.costs.are_stated()) return;
    Rules<double>& rules = in.rules;
    rules.taker_fee = std::max(rules.taker_fee, (kHighCostBps * kBasisPoint) - in.now.half_spread);
    rules.maker_fee = std::max(rules.maker_fee, kHighCostBps * kBasisPoint);
    if (!own.carry.funding_column.empty()) return;
    if (rules.short_rate == 0) rules.short_rate = -kHighShortFee;
    if (rules.long_rate == 0 && rules.cash_rate == 0 && in.long_value > in.equity)
      rules.long_rate = -kHighLoanRate * (in.long_value - in.equity) / in.long_value;
  };
}

bool states_all_costs(const Panel& panel) {
  for (int at = 0; at < panel.instruments(); ++at) {
    if (!panel.market(at).options().costs.are_stated()) return false;
  }
  return true;
}

Track track_of(std::string name, const Backtest& result) {
  return {std::move(name), returns_of(result.rows), result.performance};
}

// The secant method. The return is nearly straight in the costs, so one step mostly does.
Status refine_cost_curve(TrackRecord& record, const auto& trade_at) {
  std::vector<CostPoint>& curve = record.cost_curve;
  const auto add = [&](double multiple) -> Status {
    ML_ASSIGN_OR_RETURN(const Track result, trade_at(multiple));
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

// Trades the spans of a record under each of its terms. Those of a stage do not depend on one
// another.
class Tracker {
 public:
  // `replay` is null for the bar model.
  Tracker(TrackRecord& record, const QuoteReplay* replay) : record_(record), replay_(replay) {}

  Status run() {
    const TrackOptions& options = record_.options;
    std::vector<Job> jobs = {[this] { return trade_agent(); }, [this] { return trade_doubled(); }};
    if (!states_all_costs(panel()) && !options.is_synthetic)
      jobs.emplace_back([this] { return trade_at_high_costs(); });
    record_.baselines.resize(options.baselines.size());
    for (std::size_t at = 0; at < options.baselines.size(); ++at)
      jobs.emplace_back([this, at] { return trade_baseline(at); });
    ML_RETURN_IF_ERROR(run_stage(jobs));
    jobs = {[this] { return trace_cost_curve(); }, [this] { return trade_late(); }};
    if (replay_ == nullptr) {
      jobs.emplace_back([this] { return trade_crossing(); });
      jobs.emplace_back([this] { return look_for_leaks(); });
    }
    return run_stage(jobs);
  }

 private:
  using Job = std::function<Status()>;

  const Panel& panel() const { return record_.spans.front().panel; }

  Status run_stage(const std::vector<Job>& jobs) const {
    return run_in_parallel(
        jobs.size(), [&jobs](std::size_t at) { return jobs[at](); },
        panel().instruments() > 1 ? jobs.size() : 1);
  }

  Result<Track> track(std::string name, std::span<const TradedSpan> spans, Stress stress = {},
                      std::optional<Weights> weights = {}) const {
    ML_ASSIGN_OR_RETURN(const Backtest result, simulate(spans, {.seed = record_.options.seed,
                                                                .stress = std::move(stress),
                                                                .weights = weights,
                                                                .keeps_details = false,
                                                                .replay = replay_}));
    return track_of(std::move(name), result);
  }

  Status trade_agent() {
    std::vector<MarketPeriod> market;
    ML_ASSIGN_OR_RETURN(record_.backtest, simulate(record_.spans, {.seed = record_.options.seed,
                                                                   .market = &market,
                                                                   .replay = replay_}));
    record_.periods_per_year = periods_per_year(record_.spans);
    record_.periods = periods_of(market, record_.backtest);
    record_.agent = track_of("agent", record_.backtest);
    Span rows;
    for (const TradedSpan& traded : record_.spans) {
      rows = {rows.end, rows.end + traded.span.size()};
      record_.by_span.push_back(performance_of(record_.backtest, rows, record_.periods_per_year));
    }
    return ok();
  }

  Status trade_doubled() {
    ML_ASSIGN_OR_RETURN(record_.doubled, track("doubled_costs", record_.spans, cost_multiple(2)));
    return ok();
  }

  Status trade_at_high_costs() {
    ML_ASSIGN_OR_RETURN(record_.high_costs,
                        track("high_costs", record_.spans, high_costs(panel())));
    return ok();
  }

  Status trade_baseline(std::size_t at) {
    const Baseline fresh = record_.options.baselines[at];
    ML_ASSIGN_OR_RETURN(
        record_.baselines[at],
        track(fresh.name, traded_by(fresh.strategy, record_.spans), {}, fresh.weights));
    return ok();
  }

  Status trace_cost_curve() {
    record_.cost_curve = {{1, record_.agent.performance.net_log_return},
                          {2, record_.doubled.performance.net_log_return}};
    return refine_cost_curve(record_, [this](double multiple) {
      return track("", record_.spans, cost_multiple(multiple));
    });
  }

  Status trade_crossing() {
    ML_ASSIGN_OR_RETURN(record_.crossing,
                        crossing_track(record_.spans, record_.backtest, record_.options.seed));
    return ok();
  }

  Status trade_late() {
    const Strategy late = delayed(record_.backtest);
    ML_ASSIGN_OR_RETURN(record_.delayed, track("delayed", traded_by(late, record_.spans)));
    return ok();
  }

  Status look_for_leaks() {
    record_.look_ahead =
        find_leaks(record_.spans, record_.backtest, record_.options.trusted_features);
    return ok();
  }

  TrackRecord& record_;
  const QuoteReplay* replay_;
};

}  // namespace

double TrackRecord::cash_log_return() const {
  double sum = 0;
  for (const Period& period : periods) sum += std::log1p(period.cash_return);
  return sum;
}

Result<TrackRecord> track_record(std::vector<TradedSpan> spans, TrackOptions options) {
  if (spans.empty()) return error(ErrorKind::kShape, "there is no span to trade");
  TrackRecord record;
  record.spans = std::move(spans);
  record.options = std::move(options);
  if (record.options.replay) {
    const auto replayed = std::make_shared<TrackRecord>(record);
    ML_RETURN_IF_ERROR(Tracker(*replayed, record.options.replay.get()).run());
    record.replayed = replayed;
  }
  ML_RETURN_IF_ERROR(Tracker(record, nullptr).run());
  return record;
}

Result<TrackRecord> track_record(const Panel& panel, Span span, const StrategyFactory& make,
                                 std::uint64_t seed, std::span<const Baseline> baselines) {
  return track_record({{panel, span, make}}, {seed, {baselines.begin(), baselines.end()}});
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

  double turnover = 0;
  double before_costs = record.agent.performance.net_log_return - record.cash_log_return();
  for (const BacktestRow& row : record.backtest.rows) turnover += row.turnover;
  auto row = record.backtest.rows.begin();
  for (const OrderRecord& order : record.backtest.orders) {
    while (std::next(row)->time_ns < order.time_ns) ++row;

    before_costs += (order.fee + order.spread) / row->equity;
  }
  return std::max(before_costs, 0.0) / turnover / kBasisPoint;
}

}  // namespace ml
