#include <ml/base/market/backtest.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ml/base/market/strategies.hpp>
#include <ml/base/random.hpp>

#include "base/market/performance.hpp"

namespace ml {
namespace {

// Keeps the orders, the cash and the profit of a run of steps.
class Ledger {
 public:
  Ledger(Backtest& result, const Rules<double>& rules)
      : result_(result), rules_(rules), cash_(rules.first_equity) {}

  double cash() const { return cash_; }

  void enter(const StepResult<double>& step, const MarketBar<double>& now,
             const MarketBar<double>& next) {
    if (step.order.units != 0) {
      enter(step.order, step.fill, now.price, next.time_ns);
      result_.orders.back().expired = !next.session.takes_orders;
    }
    if (step.liquidation.units != 0) {
      enter({.units = step.liquidation.units}, step.liquidation, next.price, next.time_ns);
      result_.orders.back().liquidation = step.cause;
    }
    cash_ += step.profit.written_off - step.profit.carry;
    result_.profit.gross += step.profit.gross;
    result_.profit.fees += step.profit.fees;
    result_.profit.spread += step.profit.spread;
    result_.profit.impact += step.profit.impact;
    result_.profit.carry += step.profit.carry;
    result_.profit.written_off += step.profit.written_off;
    result_.performance.breaches += is_breach(step.cause) ? 1 : 0;
    result_.ruined = step.ruined;
  }

 private:
  void enter(const Order<double>& order, const Fill<double>& fill, double base,
             std::int64_t time_ns) {
    const double price = fill.units == 0 ? 0 : base * (1 + fill.price);
    const double size = std::abs(fill.units) * rules_.multiplier;
    const double fee = fee_for(fill, base, rules_);
    cash_ -= (fill.units * rules_.multiplier * price) + fee;
    result_.orders.push_back({.time_ns = time_ns,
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

  Backtest& result_;
  const Rules<double>& rules_;
  double cash_;
};

Performance measure(const Backtest& result, double periods_per_year) {
  const std::vector<BacktestRow>& rows = result.rows;
  const Performance counts{
      .bars = std::ssize(rows),
      .net_log_return = std::log(rows.back().equity / rows.front().equity),
      .trades = std::ranges::count_if(result.orders,
                                      [](const OrderRecord& order) { return order.filled != 0; }),
      .breaches = result.performance.breaches,
      .halted_bars = std::ranges::count_if(rows, &BacktestRow::halted)};
  return with_ratios(counts, returns_of(rows), periods_per_year);
}

Rules<double> at_costs(Rules<double> rules, double multiple) {
  for (double* cost :
       {&rules.taker_fee, &rules.maker_fee, &rules.fee_per_unit, &rules.min_fee, &rules.impact}) {
    if (*cost > 0) *cost *= multiple;
  }
  return rules;
}

MarketBar<double> at_costs(MarketBar<double> bar, double multiple) {
  constexpr double kMostHalfSpread = 0.25;  // keeps a sale's price above 0
  bar.half_spread = std::min(bar.half_spread * multiple, kMostHalfSpread);
  return bar;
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

}  // namespace

std::vector<double> returns_of(std::span<const BacktestRow> rows) {
  std::vector<double> returns(rows.size() - 1);
  for (std::size_t i = 0; i < returns.size(); ++i) {
    returns[i] = (rows[i + 1].equity - rows[i].equity) / rows[i].equity;
  }
  return returns;
}

Result<Backtest> backtest_at_costs(const Market& market, Span span, const Strategy& strategy,
                                   double multiple, std::uint64_t seed) {
  ML_RETURN_IF_ERROR(check_span(span, market.size()));
  if (!std::isfinite(multiple) || multiple < 0) {
    return error(ErrorKind::kConfiguration, "a multiple of the costs must be at least 0, not ",
                 multiple);
  }
  const Rules<double> rules = market.rules();
  const Rules<double> charged = at_costs(rules, multiple);
  const Random queue(seed, Stream::kQueue);
  Backtest result{.warnings = market_warnings(market, span)};
  result.rows.reserve(span.size());
  Ledger ledger(result, charged);
  Book<double> book = Book<double>::fresh(rules);
  std::vector<float> observation(market.observation_size());

  const auto decide = [&](std::int64_t index, const MarketBar<double>& now) {
    std::ranges::copy(market.observations({index, index + 1}), observation.begin());
    write_book_features(rules, book, now, &observation[kMarketFeatures]);
    const ActionMask mask = legal_actions(rules, book, now);
    return mask.nearest_legal(strategy(
        {index, Span{0, index + 1}.of(market.bars()), observation, mask, rules, book, now}));
  };

  double reward = 0;
  double carry = 0;
  for (std::int64_t index = span.begin; index < span.end; ++index) {
    const MarketBar<double>& now = market.columns()[index];
    const FactoredAction action = result.ruined ? FactoredAction{} : decide(index, now);
    result.rows.push_back({now.time_ns, now.price, action.index(), book.position, ledger.cash(),
                           book.equity, std::exchange(reward, 0), std::exchange(carry, 0),
                           book.halted()});
    if (result.ruined || index + 1 == span.end) continue;

    const MarketBar<double>& next = market.columns()[index + 1];
    const double draw = queue_draw(queue, 0, next.time_ns);
    const StepResult<double> step =
        step_market(action, charged, book, at_costs(now, multiple), at_costs(next, multiple), draw);
    ledger.enter(step, now, next);
    reward = step.reward;
    carry = step.profit.carry;
  }
  result.performance = measure(result, market.periods_per_year());
  warn_of_volume_cap(result);
  warn_of_missed_closes(result);
  return result;
}

Result<Backtest> backtest(const Market& market, Span span, const Strategy& strategy,
                          std::uint64_t seed) {
  return backtest_at_costs(market, span, strategy, 1, seed);
}

Result<Backtest> backtest(const Market& market, Span span, Policy policy, std::uint64_t seed) {
  ML_ASSIGN_OR_RETURN(const Strategy strategy, policy_strategy(std::move(policy))(market));
  return backtest(market, span, strategy, seed);
}

}  // namespace ml
