#include "base/market/backtest/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <absl/container/inlined_vector.h>

#include <ml/base/random.hpp>

#include "base/market/backtest/bar_queue.hpp"

namespace ml {
namespace {

Result<Portfolio> portfolio_for(const Panel& panel, std::optional<Weights> weights) {
  MarketOptions options = panel.options();
  if (weights) {
    options.sizing.weights = *weights;
    options.sizing.top_k.reset();
  }
  MarketFit fit = panel.fit();
  if (fit.periods_per_year == 0) fit.periods_per_year = periods_per_year(panel.bars());
  ML_ASSIGN_OR_RETURN(Portfolio portfolio,
                      Portfolio::create(options, fit, panel.instruments() > 1 || fit.pooled > 0));
  for (int at = 0; at < panel.instruments(); ++at) {
    const Market& market = panel.market(at);
    const double own = market.fit().periods_per_year;
    portfolio.add_instrument(panel.symbols().empty() ? "" : panel.symbols()[at], market.rules(),
                             own > 0 ? own : fit.periods_per_year);
  }
  return portfolio;
}

// As Target::within(), but a side on which the mask allows a full position also takes a larger one.
Target within_position_limit(Target target, const Situation& situation) {
  Target legal = target.within(situation.mask);
  if (std::abs(legal.exposure) < 1) return legal;
  const double limit = situation.rules.max_position /
                       units_for(1.0, situation.rules, situation.account, situation.now);
  legal.exposure = std::clamp(target.exposure, -limit, limit);
  return legal;
}

// One account, and the record of its steps.
class Simulation {
 public:
  Simulation(Portfolio portfolio, const Panel& panel, const SimulationOptions& options)
      : options_(options),
        queue_(options.seed, Stream::kQueue),
        portfolio_(std::move(portfolio)),
        sharpe_(DifferentialSharpe<double>::fresh(portfolio_.rules())),
        cash_(portfolio_.account().equity) {
    if (!options.keeps_details) return;
    result_.instruments.resize(panel.instruments());
    recent_rows_.resize(panel.instruments());
    for (std::size_t at = 0; at < panel.symbols().size(); ++at)
      result_.instruments[at].symbol = panel.symbols()[at];
  }

  void change_terms(Portfolio portfolio) {
    portfolio.take_over(portfolio_);
    portfolio_ = std::move(portfolio);
  }

  // An instrument that is on holiday at the first time is known by its bar before, as it is live.
  Status trade(const TradedSpan& traded, const Strategy& strategy) {
    const Panel& panel = traded.panel;
    const std::span<const Bar> times = traded.span.of(panel.bars());
    BarQueue bars(panel, traded.span);
    if (result_.rows.empty()) portfolio_.observe(times.front().time_ns, bars.earlier_bars());
    for (int at = 0; at < std::ssize(result_.instruments); ++at) {
      std::vector<InstrumentRow>& rows = result_.instruments[at].rows;
      rows.reserve(rows.size() + panel.bars_of(at, traded.span).size());
    }
    for (const Bar& time : times) {
      BarQueue::Time& now = bars.next(portfolio_);
      BacktestRow row{.time_ns = time.time_ns, .close = time.close};
      if (result_.rows.empty()) {
        portfolio_.observe(time.time_ns, now.arrivals);
      } else {
        ML_RETURN_IF_ERROR(attach_replay(now.arrivals));
        step(bars, now, panel.fit().interval_s, row);
      }
      ML_RETURN_IF_ERROR(decide(now, panel.observation_size(), strategy, traded.allows_any_size));
      record(now.instruments, row);
    }
    file_recent_rows();
    return ok();
  }

  Backtest result() && { return std::move(result_); }

 private:
  Status attach_replay(std::span<Arrival> arrivals) const {
    if (options_.replay == nullptr) return ok();
    for (Arrival& arrival : arrivals) {
      arrival.replayed = options_.replay->find(arrival.instrument, arrival.bar.time_ns);
      if (arrival.replayed != nullptr) continue;
      return error(ErrorKind::kShape, "the replay is of other spans: it lacks the bar at ",
                   format_time(arrival.bar.time_ns));
    }
    return ok();
  }

  void step(const BarQueue& bars, const BarQueue::Time& now, double interval_s, BacktestRow& row) {
    MarketPeriod period;
    if (options_.market != nullptr) period = market_.returns_of(portfolio_, now.arrivals);
    if (result_.ruined) {
      portfolio_.observe(row.time_ns, now.arrivals);
    } else {
      const double equity = portfolio_.account().equity;
      close_ended(bars, interval_s, row, equity);
      portfolio_.step(row.time_ns, now.arrivals, queue_, options_.stress, step_);
      book_step(now.instruments, row, equity);
    }
    if (options_.market == nullptr) return;
    period.exposure = LongMarket::exposure_of(portfolio_);
    options_.market->push_back(period);
  }

  // Only once an instrument is stale, so that until then nothing tells its end from a holiday.
  void close_ended(const BarQueue& bars, double interval_s, BacktestRow& row, double equity) {
    for (int at = 0; at < std::ssize(portfolio_.holdings()); ++at) {
      if (!bars.has_ended(at, row.time_ns)) continue;
      const Holding& own = portfolio_.holdings()[at];
      if (own.position.units == 0 || !is_stale(own.now.time_ns, row.time_ns, interval_s)) continue;
      book_order(portfolio_.close_ended(at, row.time_ns), row, equity);
      if (options_.keeps_details) result_.instruments[at].closed_ns = row.time_ns;
    }
  }

  void book_order(const OrderRecord& order, BacktestRow& row, double equity) {
    const double multiplier = portfolio_.holdings()[order.instrument].rules.multiplier;
    const double value = order.filled * multiplier * order.price;
    cash_ -= value + order.fee;
    row.trades += order.filled != 0 ? 1 : 0;
    row.turnover += std::abs(value) / equity;
    if (!options_.keeps_details) return;
    result_.orders.push_back(order);
    InstrumentRecord& own = result_.instruments[order.instrument];
    own.trades += order.filled != 0 ? 1 : 0;
    own.turnover += std::abs(value) / equity;
  }

  void book_step(std::span<const int> present, BacktestRow& row, double equity) {
    for (const OrderRecord& order : step_.orders) book_order(order, row, equity);
    for (std::size_t at = 0; at < present.size() && options_.keeps_details; ++at) {
      InstrumentRecord& own = result_.instruments[present[at]];
      own.profit += step_.profits[at];
      own.contribution += step_.profits[at].net() / equity;
    }
    result_.profit += step_.profit;
    result_.ruined = portfolio_.is_ruined();
    cash_ += step_.profit.written_off - step_.profit.carry;
    row.reward = reward_for(step_.change, portfolio_.rules(), sharpe_);
    row.carry = step_.profit.carry;
    row.breached = is_breach(step_.failure);
    row.cash_return = step_.cash_return;
  }

  Status decide(BarQueue::Time& now, std::size_t width, const Strategy& strategy,
                bool allows_any_size) {
    const AccountState<double>& account = portfolio_.account();
    const std::span<const int> present = now.instruments;
    targets_.assign(present.size(), {});
    situations_.clear();
    for (std::size_t at = 0; at < present.size() && !result_.ruined; ++at) {
      const Holding& own = portfolio_.holdings()[present[at]];
      const std::span seen = std::span(now.observations).subspan(at * width, width);
      write_account_features(own.rules, account, own.position, own.now, &seen[kMarketFeatures]);
      situations_.push_back({std::ssize(now.histories[at]) - 1, now.histories[at], seen,
                             legal_actions(own.rules, account, own.now), own.rules, account,
                             own.position, own.now, present[at]});
    }
    if (!situations_.empty()) strategy.decide(situations_, targets_);
    for (std::size_t at = 0; at < situations_.size(); ++at) {
      if (std::isnan(targets_[at].exposure)) {
        return error(ErrorKind::kNumerical, "the strategy's exposure at ",
                     format_time(situations_[at].now.time_ns), " is not a number");
      }
      targets_[at] = allows_any_size ? within_position_limit(targets_[at], situations_[at])
                                     : targets_[at].within(situations_[at].mask);
    }
    portfolio_.place_orders(present, targets_);
    return ok();
  }

  void record(std::span<const int> present, BacktestRow row) {
    const std::vector<Holding>& holdings = portfolio_.holdings();
    row.action = FactoredAction().index();
    row.cash = cash_;
    row.equity = portfolio_.account().equity;
    row.halted = portfolio_.account().halted();
    row.full_position = 1;
    for (const Holding& own : holdings) {
      row.exposure += own.weight;
      row.gross += std::abs(own.value());
      row.net += own.value();
    }
    row.gross /= row.equity;
    row.net /= row.equity;
    if (holdings.size() == 1) {
      const Holding& only = holdings.front();
      row.action =
          Target{only.exposure, only.order.type, only.order.urgency}.nearest_action().index();
      row.position = only.position.units;
      row.exposure = only.exposure;
      row.full_position = full_position(only.rules, only.now);
    }
    result_.rows.push_back(row);
    if (!options_.keeps_details) return;
    for (std::size_t at = 0; at < present.size(); ++at) {
      const Holding& own = holdings[present[at]];
      recent_rows_[present[at]].push_back(
          {row.time_ns, own.now.price, targets_[at], own.weight, own.position.units});
    }
    if (result_.rows.size() % BarQueue::kTimesAtOnce == 0) file_recent_rows();
  }

  void file_recent_rows() {
    for (std::size_t at = 0; at < recent_rows_.size(); ++at) {
      std::vector<InstrumentRow>& rows = result_.instruments[at].rows;
      rows.insert(rows.end(), recent_rows_[at].begin(), recent_rows_[at].end());
      recent_rows_[at].clear();
    }
  }

  const SimulationOptions& options_;
  Random queue_;
  Portfolio portfolio_;
  LongMarket market_;
  DifferentialSharpe<double> sharpe_;
  double cash_;
  Backtest result_;

  // Of each instrument. They lie close together, for the reason that BarQueue gives.
  std::vector<absl::InlinedVector<InstrumentRow, BarQueue::kTimesAtOnce>> recent_rows_;
  std::vector<Situation> situations_;
  std::vector<Target> targets_;
  PortfolioStep step_;
};

Status check_spans(std::span<const TradedSpan> spans) {
  if (spans.empty()) return error(ErrorKind::kShape, "there is no span to trade");
  for (std::size_t i = 0; i < spans.size(); ++i) {
    ML_RETURN_IF_ERROR(check_span(spans[i].span, spans[i].panel.size()));
    if (spans[i].panel.symbols() != spans.front().panel.symbols())
      return error(ErrorKind::kShape, "span ", i, " is of other instruments than span 0");
    const auto bars = [&](std::size_t at) { return spans[at].span.of(spans[at].panel.bars()); };
    if (i > 0 && bars(i).front().time_ns <= bars(i - 1).back().time_ns) {
      return error(ErrorKind::kShape, "span ", i, " starts before span ", i - 1,
                   " has ended; give them in order of time, and without overlap");
    }
  }
  return ok();
}

std::vector<std::string> warnings_of(std::span<const TradedSpan> spans, const Backtest& result) {
  std::vector<std::string> warnings;
  for (const TradedSpan& traded : spans) {
    for (std::string& warning : market_warnings(traded.panel, traded.span)) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(std::move(warning));
    }
  }
  std::ranges::move(order_warnings(result.orders), std::back_inserter(warnings));
  return warnings;
}

// Hands out this one object, which must outlive it.
StrategyFactory same_object(const Strategy& strategy) {
  return copies_of(
      Strategy([&strategy](std::span<const Situation> situations, std::span<Target> targets) {
        strategy.decide(situations, targets);
      }));
}

}  // namespace

Stress cost_multiple(double multiple) {
  return [multiple](StepInputs& in) {
    constexpr double kMaxHalfSpread = 0.25;  // keeps a sale's price above 0
    Rules<double>& rules = in.rules;
    for (double* cost :
         {&rules.taker_fee, &rules.maker_fee, &rules.fee_per_unit, &rules.min_fee, &rules.impact}) {
      if (*cost > 0) *cost *= multiple;
    }
    for (MarketBar<double>* bar : {&in.now, &in.next}) {
      bar->half_spread = std::min(bar->half_spread * multiple, kMaxHalfSpread);
    }
    in.quoted_spread_multiple = multiple;
  };
}

Result<Backtest> simulate(std::span<const TradedSpan> spans, const SimulationOptions& options) {
  ML_RETURN_IF_ERROR(check_spans(spans));
  ML_ASSIGN_OR_RETURN(Portfolio first, portfolio_for(spans.front().panel, options.weights));
  Simulation simulation(std::move(first), spans.front().panel, options);
  for (const TradedSpan& traded : spans) {
    const Panel& panel = traded.panel;
    if (&panel != &spans.front().panel) {
      ML_ASSIGN_OR_RETURN(Portfolio next, portfolio_for(panel, options.weights));
      simulation.change_terms(std::move(next));
    }
    ML_ASSIGN_OR_RETURN(const Strategy strategy, traded.make(panel.market()));
    ML_RETURN_IF_ERROR(simulation.trade(traded, strategy));
  }
  Backtest result = std::move(simulation).result();
  result.performance =
      performance_of(result, {0, std::ssize(result.rows)}, periods_per_year(spans));
  if (options.keeps_details) result.warnings = warnings_of(spans, result);
  return result;
}

Result<Backtest> backtest(const Panel& panel, Span span, const Strategy& strategy,
                          std::uint64_t seed) {
  const TradedSpan traded{panel, span, same_object(strategy)};
  return simulate({&traded, 1}, {seed});
}

Result<Backtest> backtest(const Panel& panel, Span span, const Strategy& strategy,
                          const QuoteReplay& replay) {
  const TradedSpan traded{panel, span, same_object(strategy)};
  return simulate({&traded, 1}, {.replay = &replay});
}

Result<Backtest> backtest(const Panel& panel, Span span, Policy policy, std::uint64_t seed) {
  const TradedSpan traded{panel, span, policy_strategy(std::move(policy))};
  return simulate({&traded, 1}, {seed});
}

std::vector<TradedSpan> traded_by(const Strategy& strategy, std::span<const TradedSpan> spans) {
  std::vector<TradedSpan> same(spans.begin(), spans.end());
  for (TradedSpan& span : same) span.make = same_object(strategy);
  return same;
}

double periods_per_year(std::span<const TradedSpan> spans) {
  std::int64_t bars = 0;
  for (const TradedSpan& span : spans) bars += span.span.size();
  const TradedSpan& last = spans.back();
  const std::int64_t first = std::max<std::int64_t>(last.span.end - bars, 0);
  return last.panel.periods_per_year({first, last.span.end});
}

}  // namespace ml
