#include "base/market/backtest/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <ml/base/random.hpp>

namespace ml {
namespace {

// One account, and the record of its steps.
class Simulation {
 public:
  Simulation(const Rules<double>& rules, std::uint64_t seed, const Stress& stress)
      : stress_(stress),
        queue_(seed, Stream::kQueue),
        account_(AccountState<double>::with_equity(rules.first_equity)),
        sharpe_(DifferentialSharpe<double>::fresh(rules)),
        cash_(rules.first_equity) {}

  Status trade(const Market& market, Span span, const Strategy& strategy) {
    Rules<double> rules = market.rules();
    if (!result_.rows.empty()) rules.first_equity = result_.rows.front().equity;
    std::vector<float> observation(market.observation_size());
    for (std::int64_t index = span.begin; index < span.end; ++index) {
      BacktestRow row;
      if (!result_.rows.empty() && !result_.ruined)
        row = step(rules, bar_after(now_, market, index));
      now_ = market.columns()[index];
      target_ = {};
      if (!result_.ruined) {
        std::ranges::copy(market.observations({index, index + 1}), observation.begin());
        write_account_features(rules, account_, position_, now_, &observation[kMarketFeatures]);
        const ActionMask mask = legal_actions(rules, account_, now_);
        target_ = strategy.decide({index, Span{0, index + 1}.of(market.bars()), observation, mask,
                                   rules, account_, position_, now_});
        if (std::isnan(target_.exposure)) {
          return error(ErrorKind::kNumerical, "the strategy's exposure at ",
                       format_time(now_.time_ns), " is not a number");
        }
        target_ = target_.within(mask);
      }
      result_.rows.push_back({now_.time_ns, now_.price, target_.nearest_action().index(),
                              position_.units, cash_, account_.equity, row.reward, row.carry,
                              account_.halted(), row.breached, row.cash_return, target_.exposure,
                              full_position(rules, now_)});
    }
    return ok();
  }

  Backtest result() && { return std::move(result_); }

 private:
  // Gives the parts of a row that tell of its step.
  BacktestRow step(const Rules<double>& rules, const MarketBar<double>& next) {
    StepInputs in{target_, rules, now_, next, account_, position_, result_.rows.size()};
    if (stress_) stress_(in);
    const Order<double> order{
        units_to_order(in.target.exposure, in.rules, account_, position_, in.now), in.target.order,
        in.target.urgency};
    const StepResult<double> step =
        step_market(order, in.rules, account_, position_, in.now, in.next,
                    BarFills<double>{queue_draw(queue_, 0, next.time_ns)});
    if (order.units != 0) {
      record_order(order, step.fill, in.now.price, in).expired = !next.session.takes_orders;
    }
    if (step.liquidation.units != 0) {
      record_order({.units = step.liquidation.units}, step.liquidation, next.price, in)
          .liquidation = step.cause;
    }
    using Money = Profit<double>;
    for (const auto part : {&Money::gross, &Money::fees, &Money::spread, &Money::impact,
                            &Money::carry, &Money::written_off}) {
      result_.profit.*part += step.profit.*part;
    }
    cash_ += step.profit.written_off - step.profit.carry;
    result_.ruined = step.ruined;
    return {.reward = reward_for(step.change, in.rules, sharpe_),
            .carry = step.profit.carry,
            .breached = is_breach(step.cause),
            .cash_return = -carry_cost(0.0, 1.0, rules, next)};
  }

  OrderRecord& record_order(const Order<double>& order, const Fill<double>& fill, double base,
                            const StepInputs& in) {
    const double price = fill.units == 0 ? 0 : base * (1 + fill.price);
    const double size = std::abs(fill.units) * in.rules.multiplier;
    const double fee = fee_for(fill, base, in.next.adjustment, in.rules);
    cash_ -= (fill.units * in.rules.multiplier * price) + fee;
    return result_.orders.emplace_back(OrderRecord{.time_ns = in.next.time_ns,
                                                   .type = order.type,
                                                   .urgency = order.urgency,
                                                   .units = order.units,
                                                   .filled = fill.units,
                                                   .price = price,
                                                   .fee = fee,
                                                   .spread = size * base * fill.spread,
                                                   .impact = size * base * fill.impact,
                                                   .capped = fill.capped});
  }

  const Stress& stress_;
  Random queue_;
  AccountState<double> account_;
  PositionState<double> position_;
  DifferentialSharpe<double> sharpe_;
  double cash_;
  MarketBar<double> now_;
  Target target_;  // decided at its close
  Backtest result_;
};

Status check_spans(std::span<const TradedSpan> spans) {
  if (spans.empty()) return error(ErrorKind::kShape, "there is no span to trade");
  for (std::size_t i = 0; i < spans.size(); ++i) {
    ML_RETURN_IF_ERROR(check_span(spans[i].span, spans[i].market.size()));
    const auto bars = [&](std::size_t at) { return spans[at].span.of(spans[at].market.bars()); };
    if (i > 0 && bars(i).front().time_ns <= bars(i - 1).back().time_ns) {
      return error(ErrorKind::kShape, "span ", i, " starts before span ", i - 1,
                   " has ended; give them in order of time, and without overlap");
    }
  }
  return ok();
}

void warn_of_volume_cap(Backtest& result) {
  const auto capped = std::ranges::count_if(result.orders, &OrderRecord::capped);
  const auto sent = std::ranges::count_if(result.orders, [](const OrderRecord& order) {
    return !order.expired && order.liquidation == Liquidation::kNone;
  });
  if (2 * capped <= sent) return;
  result.warnings.push_back(
      concat("the volume cap cut ", capped, " of ", sent,
             " orders; if a unit of volume is a contract, set instrument.multiplier to its size,",
             " and otherwise lower account.equity or raise orders.volume_share"));
}

void warn_of_missed_closes(Backtest& result) {
  const auto missed =
      std::ranges::count(result.orders, Liquidation::kMissedClose, &OrderRecord::liquidation);
  if (missed == 0) return;
  result.warnings.push_back(
      concat("a position was held over ", missed,
             " of the breaks, since the data has no bar at the close before them; unless these are "
             "early closes, set session.close earlier"));
}

// Hands out this one object, which must outlive it.
StrategyFactory same_object(const Strategy& strategy) {
  return copies_of([&strategy](const Situation& situation) { return strategy.decide(situation); });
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

Result<Backtest> simulate(std::span<const TradedSpan> spans, std::uint64_t seed,
                          const Stress& stress) {
  ML_RETURN_IF_ERROR(check_spans(spans));
  Simulation simulation(spans.front().market.rules(), seed, stress);
  std::vector<std::string> warnings;
  for (const auto& [market, span, make] : spans) {
    ML_ASSIGN_OR_RETURN(const Strategy strategy, make(market));
    ML_RETURN_IF_ERROR(simulation.trade(market, span, strategy));
    for (std::string& warning : market_warnings(market, span)) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(std::move(warning));
    }
  }
  Backtest result = std::move(simulation).result();
  result.performance =
      performance_of(result, {0, std::ssize(result.rows)}, periods_per_year(spans));
  result.warnings = std::move(warnings);
  warn_of_volume_cap(result);
  warn_of_missed_closes(result);
  return result;
}

Result<Backtest> backtest(const Market& market, Span span, const Strategy& strategy,
                          std::uint64_t seed) {
  const TradedSpan traded{market, span, same_object(strategy)};
  return simulate({&traded, 1}, seed);
}

Result<Backtest> backtest(const Market& market, Span span, Policy policy, std::uint64_t seed) {
  const TradedSpan traded{market, span, policy_strategy(std::move(policy))};
  return simulate({&traded, 1}, seed);
}

std::vector<TradedSpan> traded_by(const Strategy& strategy, std::span<const TradedSpan> spans) {
  std::vector<TradedSpan> same(spans.begin(), spans.end());
  for (TradedSpan& span : same) span.make = same_object(strategy);
  return same;
}

MarketBar<double> bar_after(const MarketBar<double>& now, const Market& market,
                            std::int64_t index) {
  MarketBar<double> next = market.columns()[index];
  const Bar& last = market.bars()[std::max<std::int64_t>(index - 1, 0)];
  if (last.time_ns == now.time_ns && last.close == now.price) return next;
  const Bar& bar = market.bars()[index];
  next.years = seconds_between({.time_ns = now.time_ns}, bar) / (365.0 * 86'400);
  next.open = (bar.open / now.price) - 1;
  next.high = (bar.high / now.price) - 1;
  next.low = (bar.low / now.price) - 1;
  next.close = (bar.close / now.price) - 1;
  return next;
}

double periods_per_year(std::span<const TradedSpan> spans) {
  std::int64_t bars = 0;
  for (const TradedSpan& span : spans) bars += span.span.size();
  const TradedSpan& last = spans.back();
  const std::int64_t first = std::max<std::int64_t>(last.span.end - bars, 0);
  return last.market.periods_per_year({first, last.span.end});
}

}  // namespace ml
