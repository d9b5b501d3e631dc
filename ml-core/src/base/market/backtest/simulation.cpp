#include "base/market/backtest/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <ml/base/random.hpp>

namespace ml {
namespace {

// A market's bar as seen from the close of `now`, which need not be the bar before it.
MarketBar<double> bar_after(const MarketBar<double>& now, const Market& market,
                            std::int64_t index) {
  MarketBar<double> next = market.columns()[index];
  const Bar& last = market.bars()[std::max<std::int64_t>(index - 1, 0)];
  if (now.price == 0 || (last.time_ns == now.time_ns && last.close == now.price)) return next;
  const Bar& bar = market.bars()[index];
  next.years = seconds_between({.time_ns = now.time_ns}, bar) / (365.0 * 86'400);
  next.open = (bar.open / now.price) - 1;
  next.high = (bar.high / now.price) - 1;
  next.low = (bar.low / now.price) - 1;
  next.close = (bar.close / now.price) - 1;
  return next;
}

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
    for (std::size_t at = 0; at < panel.symbols().size(); ++at)
      result_.instruments[at].symbol = panel.symbols()[at];
  }

  void change_terms(Portfolio portfolio) {
    portfolio.take_over(portfolio_);
    portfolio_ = std::move(portfolio);
  }

  Status trade(const Panel& panel, Span span, const Strategy& strategy) {
    start(panel, span);
    for (std::int64_t at = span.begin; at < span.end; ++at) {
      const Bar& time = panel.bars()[at];
      collect_arrivals(panel, time.time_ns);
      BacktestRow row{.time_ns = time.time_ns, .close = time.close};
      if (result_.rows.empty()) {
        portfolio_.observe(time.time_ns, arrivals_);
      } else {
        step(panel, row);
      }
      ML_RETURN_IF_ERROR(decide(panel, strategy));
      record(row);
    }
    return ok();
  }

  Backtest result() && { return std::move(result_); }

 private:
  static constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

  struct Cursor {
    std::int64_t bar = 0;      // the instrument's next
    std::int64_t time_ns = 0;  // of that one, or kNever after its last
    bool is_first = true;      // of this span
  };

  static std::int64_t time_of(const Market& market, std::int64_t bar) {
    return bar < market.size() ? market.columns()[bar].time_ns : kNever;
  }

  // An instrument that is on holiday at the first time is known by its bar before, as it is live.
  void start(const Panel& panel, Span span) {
    const std::int64_t first_ns = panel.bars()[span.begin].time_ns;
    cursors_.clear();
    arrivals_.clear();
    for (int at = 0; at < panel.instruments(); ++at) {
      const Market& market = panel.market(at);
      const std::int64_t reached =
          std::ranges::lower_bound(market.bars(), first_ns, {}, &Bar::time_ns) -
          market.bars().begin();
      const std::int64_t bar = std::max(reached, panel.first_traded_bar());
      cursors_.push_back({bar, time_of(market, bar)});
      if (reached > panel.first_traded_bar()) arrivals_.push_back({at, market.columns()[bar - 1]});
      if (options_.keeps_details && result_.rows.empty())
        result_.instruments[at].rows.reserve(panel.bars_of(at, span).size() + 1);
    }
    if (result_.rows.empty()) portfolio_.observe(first_ns, arrivals_);
    observations_.resize(1UL * panel.instruments() * panel.observation_size());
  }

  void collect_arrivals(const Panel& panel, std::int64_t time_ns) {
    arrivals_.clear();
    present_.clear();
    for (int at = 0; at < panel.instruments(); ++at) {
      Cursor& cursor = cursors_[at];
      if (cursor.time_ns != time_ns) continue;
      const Market& market = panel.market(at);
      present_.push_back(at);
      arrivals_.push_back({at, std::exchange(cursor.is_first, false)
                                   ? bar_after(portfolio_.holdings()[at].now, market, cursor.bar)
                                   : market.columns()[cursor.bar]});
      cursor.time_ns = time_of(market, ++cursor.bar);
    }
  }

  void step(const Panel& panel, BacktestRow& row) {
    MarketPeriod period;
    if (options_.market != nullptr) period = market_.returns_of(portfolio_, arrivals_);
    if (result_.ruined) {
      portfolio_.observe(row.time_ns, arrivals_);
    } else {
      const double equity = portfolio_.account().equity;
      close_ended(panel, row, equity);
      portfolio_.step(row.time_ns, arrivals_, queue_, options_.stress, step_);
      book_step(row, equity);
    }
    if (options_.market == nullptr) return;
    period.exposure = LongMarket::exposure_of(portfolio_);
    options_.market->push_back(period);
  }

  // Only once an instrument is stale, so that until then nothing tells its end from a holiday.
  void close_ended(const Panel& panel, BacktestRow& row, double equity) {
    for (int at = 0; at < panel.instruments(); ++at) {
      if (cursors_[at].time_ns != kNever) continue;
      const Holding& own = portfolio_.holdings()[at];
      if (own.position.units == 0 ||
          !is_stale(own.now.time_ns, row.time_ns, panel.fit().interval_s)) {
        continue;
      }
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

  void book_step(BacktestRow& row, double equity) {
    for (const OrderRecord& order : step_.orders) book_order(order, row, equity);
    for (std::size_t at = 0; at < present_.size() && options_.keeps_details; ++at) {
      InstrumentRecord& own = result_.instruments[present_[at]];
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

  Status decide(const Panel& panel, const Strategy& strategy) {
    const AccountState<double>& account = portfolio_.account();
    targets_.assign(present_.size(), {});
    situations_.clear();
    float* observation = observations_.data();
    for (std::size_t at = 0; at < present_.size() && !result_.ruined; ++at) {
      const int instrument = present_[at];
      const Market& market = panel.market(instrument);
      const Holding& own = portfolio_.holdings()[instrument];
      const std::int64_t bar = cursors_[instrument].bar - 1;
      const std::span seen(observation, market.write_observations({bar, bar + 1}, observation));
      observation += seen.size();
      if (bar + 2 < market.size()) market.prefetch(bar + 1);
      write_account_features(own.rules, account, own.position, own.now, &seen[kMarketFeatures]);
      situations_.push_back({bar, Span{0, bar + 1}.of(market.bars()), seen,
                             legal_actions(own.rules, account, own.now), own.rules, account,
                             own.position, own.now, instrument});
    }
    if (!situations_.empty()) strategy.decide(situations_, targets_);
    for (std::size_t at = 0; at < situations_.size(); ++at) {
      if (std::isnan(targets_[at].exposure)) {
        return error(ErrorKind::kNumerical, "the strategy's exposure at ",
                     format_time(situations_[at].now.time_ns), " is not a number");
      }
      targets_[at] = targets_[at].within(situations_[at].mask);
    }
    portfolio_.place_orders(present_, targets_);
    return ok();
  }

  void record(BacktestRow row) {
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
    for (std::size_t at = 0; at < present_.size() && options_.keeps_details; ++at) {
      const Holding& own = holdings[present_[at]];
      result_.instruments[present_[at]].rows.push_back(
          {row.time_ns, own.now.price, targets_[at], own.weight, own.position.units});
    }
  }

  const SimulationOptions& options_;
  Random queue_;
  Portfolio portfolio_;
  LongMarket market_;
  DifferentialSharpe<double> sharpe_;
  double cash_;
  Backtest result_;

  std::vector<Cursor> cursors_;
  // Of the instruments that have a bar at this time.
  std::vector<int> present_;
  std::vector<Arrival> arrivals_;
  std::vector<float> observations_;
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
  for (const auto& [panel, span, make] : spans) {
    for (std::string& warning : market_warnings(panel, span)) {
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
  };
}

Result<Backtest> simulate(std::span<const TradedSpan> spans, const SimulationOptions& options) {
  ML_RETURN_IF_ERROR(check_spans(spans));
  ML_ASSIGN_OR_RETURN(Portfolio first, portfolio_for(spans.front().panel, options.weights));
  Simulation simulation(std::move(first), spans.front().panel, options);
  for (const auto& [panel, span, make] : spans) {
    if (&panel != &spans.front().panel) {
      ML_ASSIGN_OR_RETURN(Portfolio next, portfolio_for(panel, options.weights));
      simulation.change_terms(std::move(next));
    }
    ML_ASSIGN_OR_RETURN(const Strategy strategy, make(panel.market()));
    ML_RETURN_IF_ERROR(simulation.trade(panel, span, strategy));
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
