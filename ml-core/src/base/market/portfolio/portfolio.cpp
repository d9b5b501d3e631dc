// A portfolio's books: how it takes bars, simulated fills and real ones.
#include <ml/base/market/portfolio/portfolio.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ml/base/detail/state_archive.hpp>
#include <ml/base/market/detail/reported.hpp>

namespace ml {
namespace {

constexpr double kYearS = 365.0 * 86'400;

// It does not depend on which other instruments there are. 0 for one without a name.
int queue_of(const std::string& symbol) {
  std::uint64_t hash = 0;
  for (const char letter : symbol) hash = splitmix64(hash ^ static_cast<std::uint8_t>(letter));
  return static_cast<int>(hash >> 33U);
}

// `base` is the price from which the fill's is a move.
OrderRecord record_of(int instrument, const Order<double>& order, const Fill<double>& fill,
                      double base, const Rules<double>& rules, const MarketBar<double>& bar) {
  const double size = std::abs(fill.units) * rules.multiplier;
  return {.time_ns = bar.time_ns,
          .type = order.type,
          .urgency = order.urgency,
          .units = order.units,
          .filled = fill.units,
          .price = fill.units == 0 ? 0 : base * (1 + fill.price),
          .fee = fee_for(fill, base, bar.adjustment, rules),
          .spread = size * base * fill.spread,
          .impact = size * base * fill.impact,
          .capped = fill.capped,
          .instrument = instrument};
}

bool any_is_open(std::span<const Arrival> arrivals) {
  return std::ranges::any_of(arrivals, [](const Arrival& own) { return own.bar.session.is_open; });
}

Profit<double> sum_of(const std::vector<Profit<double>>& profits, double interest) {
  Profit<double> sum;
  for (const Profit<double>& own : profits) sum += own;
  sum.carry -= interest;
  return sum;
}

// The log return of a broker's equity. Where that moved by more than trading and its costs can
// explain, the rest is a deposit, a withdrawal or a mistake, and no volatility.
double return_of_trading(double before, double equity, double trading_profit, double max_costs) {
  const bool is_explained = std::abs(equity - before) <= std::abs(trading_profit) + max_costs;
  return std::log(is_explained ? equity / before
                               : std::max(1 + (trading_profit / before), kMinEquityShare));
}

}  // namespace

Result<Portfolio> Portfolio::create(const MarketOptions& options, const MarketFit& fit,
                                    bool shared) {
  constexpr double kNoLimit = Rules<double>::kNoLimit;
  ML_ASSIGN_OR_RETURN(const Calendar calendar, Calendar::create(options.session));
  const auto& [target_volatility, portfolio_volatility, weights, top_k] = options.sizing;
  const AccountOptions& account = options.account;
  Portfolio own(calendar);
  own.rules_ = rules_of(options, fit);
  own.interval_s_ = fit.interval_s;
  own.is_shared_ = shared;
  own.weighs_by_risk_ =
      weights == Weights::kAuto ? target_volatility || fit.pooled > 0 : weights == Weights::kRisk;
  own.yearly_volatility_ = target_volatility.value_or(kDefaultTargetVolatility);
  own.top_k_ = top_k.value_or(0);
  own.max_gross_ = account.max_gross.value_or(shared ? account.leverage : kNoLimit);
  own.max_net_ = account.max_net.value_or(kNoLimit);
  own.account_ = AccountState<double>::with_equity(account.equity);
  const double unscaled = account.leverage * fit.return_deviation * std::sqrt(fit.periods_per_year);
  own.volatility_ = {portfolio_volatility, own.weighs_by_risk_ ? own.yearly_volatility_ : unscaled,
                     fit.periods_per_year};
  return own;
}

void Portfolio::add_instrument(const std::string& symbol, const Rules<double>& rules,
                               double periods_per_year) {
  Rules<double>& own = holdings_.emplace_back(rules).rules;
  own.allow_short = rules_.allow_short;
  own.max_position = rules_.max_position;
  own.max_drawdown = rules_.max_drawdown;
  own.max_daily_loss = rules_.max_daily_loss;
  own.target_volatility = Rules<double>::kNoLimit;
  slots_.push_back({.target_volatility = yearly_volatility_ / std::sqrt(periods_per_year),
                    .queue = is_shared_ ? queue_of(symbol) : 0});
}

void Portfolio::take_over(const Portfolio& earlier) {
  rules_.first_equity = earlier.rules_.first_equity;
  calendar_ = earlier.calendar_;
  account_ = earlier.account_;
  volatility_.take_over(earlier.volatility_);
  time_ns_ = earlier.time_ns_;
  has_time_ = earlier.has_time_;
  has_traded_ = earlier.has_traded_;
  is_ruined_ = earlier.is_ruined_;
  for (std::size_t at = 0; at < holdings_.size(); ++at) {
    const Rules<double> rules = holdings_[at].rules;
    holdings_[at] = earlier.holdings_[at];
    holdings_[at].rules = rules;
    slots_[at].filled = earlier.slots_[at].filled;
  }
  size_positions();
}

// Returns the years since the time before.
double Portfolio::begin_time(std::int64_t time_ns, std::span<const Arrival> arrivals) {
  const bool starts_day = is_shared_ ? calendar_.update(time_ns, interval_s_).starts_day
                                     : !arrivals.empty() && arrivals.front().bar.session.starts_day;
  if (starts_day) account_.start_day();
  const Bar before{.time_ns = std::exchange(time_ns_, time_ns)};
  return std::exchange(has_time_, true) ? seconds_between(before, {.time_ns = time_ns}) / kYearS
                                        : 0;
}

void Portfolio::end_time(std::span<const Arrival> arrivals) {
  for (const Arrival& arrival : arrivals) {
    Holding& own = holdings_[arrival.instrument];
    own.now = arrival.bar;
    own.is_warm = arrival.is_warm;
    own.order = {};
  }
  size_positions();
}

void Portfolio::observe(std::int64_t time_ns, std::span<const Arrival> arrivals) {
  begin_time(time_ns, arrivals);
  end_time(arrivals);
}

// Calls use(order, rules, now, next, fills), and copies them only to stress them.
void Portfolio::with_inputs(const Arrival& arrival, double draw, const Stress& stress,
                            const auto& use) {
  const auto with_fills = [&](double spread_multiple, const auto&... inputs) {
    if (arrival.replayed == nullptr) return use(inputs..., BarFills<double>{draw});
    return use(inputs..., QuoteFills{arrival.replayed, spread_multiple});
  };
  const Holding& own = holdings_[arrival.instrument];
  if (!stress) return with_fills(1, own.order, own.rules, own.now, arrival.bar);
  StepInputs in{arrival.instrument, own.order,       own.rules,  own.now,
                arrival.bar,        account_.equity, long_value_};
  stress(in);
  with_fills(in.quoted_spread_multiple, in.order, in.rules, in.now, in.next);
}

void Portfolio::step(std::int64_t time_ns, std::span<const Arrival> arrivals, Random queue,
                     const Stress& stress, PortfolioStep& result) {
  const double years = begin_time(time_ns, arrivals);
  const double equity = account_.equity;
  const double interest = equity * rules_.cash_rate * years;
  has_traded_ = true;
  result.orders.clear();
  result.profits.assign(arrivals.size(), {});
  result.cash_return = rules_.cash_rate * years;

  double worst = 0;
  for (std::size_t at = 0; at < arrivals.size(); ++at) {
    const int instrument = arrivals[at].instrument;
    Holding& own = holdings_[instrument];
    if (own.position.units == 0 && own.order.units == 0) continue;
    Slot& slot = slots_[instrument];
    const auto trade = [&](const auto& order, const auto& rules, const auto& now, const auto& next,
                           const auto& fills) {
      Fill<double> fill;
      worst += trade_bar(order, rules, own.position, now, next, fills, fill, result.profits[at]);
      slot.filled = fill.units;
      if (order.units == 0) return;
      result.orders.push_back(record_of(instrument, order, fill, now.price, rules, next));
      result.orders.back().expired = !next.session.takes_orders;
    };
    const bool draws = own.order.units != 0 && own.order.type != OrderType::kMarket;
    with_inputs(arrivals[at], draws ? queue_draw(queue, slot.queue, time_ns) : 0, stress, trade);
  }
  result.lowest_equity = equity + worst;
  result.failure =
      account_failure(rules_, account_, equity + sum_of(result.profits, interest).net(),
                      result.lowest_equity, any_is_open(arrivals));
  liquidate_where_due(arrivals, stress, result);

  double turnover = 0;
  for (const Arrival& arrival : arrivals) {
    Holding& own = holdings_[arrival.instrument];
    own.position.end_bar(own.order.units, std::exchange(slots_[arrival.instrument].filled, 0),
                         own.unit_value(), equity);
    turnover += std::abs(own.position.last_fill);
  }
  result.profit = sum_of(result.profits, interest);
  result.change = book_profit(result.failure, rules_, account_, result.profit);
  result.change.turnover = turnover;
  is_ruined_ = result.failure == Liquidation::kRuin;
  if (gross_value_ > 0) volatility_.update(result.change.log_return, years);
  end_time(arrivals);
}

void Portfolio::liquidate_where_due(std::span<const Arrival> arrivals, const Stress& stress,
                                    PortfolioStep& result) {
  for (std::size_t at = 0; at < arrivals.size(); ++at) {
    const int instrument = arrivals[at].instrument;
    const Liquidation cause = must_liquidate(result.failure, arrivals[at].bar);
    if (cause == Liquidation::kNone) continue;
    const auto close = [&](const auto&, const auto& rules, const auto&, const auto& next,
                           const auto& fills) {
      const Fill<double> fill =
          liquidate(cause, rules, holdings_[instrument].position, next, fills, result.profits[at]);
      if (fill.units == 0) return;
      result.orders.push_back(record_of(instrument, {fill.units}, fill, next.price, rules, next));
      result.orders.back().liquidation = cause;
    };
    with_inputs(arrivals[at], 0, stress, close);
  }
  if (result.failure != Liquidation::kRuin) return;
  for (int instrument = 0; instrument < std::ssize(holdings_); ++instrument) {
    if (holdings_[instrument].position.units == 0) continue;
    result.orders.push_back(close_ended(instrument, time_ns_));
    result.orders.back().liquidation = Liquidation::kRuin;
  }
}

OrderRecord Portfolio::close_ended(int instrument, std::int64_t time_ns) {
  Holding& own = holdings_[instrument];
  const double units = -own.position.units;
  own.position.trade(units, own.now.price);
  own.order = {};
  own.exposure = own.weight = own.wanted = 0;
  return {.time_ns = time_ns,
          .units = units,
          .filled = units,
          .price = own.now.price,
          .liquidation = Liquidation::kEnded,
          .instrument = instrument};
}

void Portfolio::report_fill(int instrument, double units, double price, bool forced) {
  PositionState<double>& position = holdings_[instrument].position;
  position.take_fill(units, price);
  if (!forced) slots_[instrument].filled += units;
  if (forced && position.units == 0) holdings_[instrument].order = {};
}

void Portfolio::reconcile(std::int64_t time_ns, std::span<const Arrival> arrivals, double equity,
                          double lowest_equity, double trading_profit) {
  const double years = begin_time(time_ns, arrivals);
  if (!std::exchange(has_traded_, true)) {
    rules_.first_equity = equity;
    account_ = AccountState<double>::with_equity(equity);
    for (Slot& slot : slots_) slot.filled = 0;
    return end_time(arrivals);
  }
  const double before = account_.equity;
  // Generous bounds on small charges, on a year's carry, and on the cost of trading.
  double max_costs = (0.001 * before) + (0.5 * years * (before + gross_value_));
  for (const Arrival& arrival : arrivals) {
    Holding& own = holdings_[arrival.instrument];
    end_reported_bar(own.position, own.order.units,
                     std::exchange(slots_[arrival.instrument].filled, 0), own.unit_value(), before);
    max_costs += 0.01 * std::abs(own.position.last_fill) * before;
  }
  const Liquidation failure =
      account_failure(rules_, account_, equity, lowest_equity, any_is_open(arrivals));
  mark_reported(account_, rules_, equity, failure);
  is_ruined_ = is_ruined_ || failure == Liquidation::kRuin;
  if (gross_value_ > 0)
    volatility_.update(return_of_trading(before, account_.equity, trading_profit, max_costs),
                       years);
  end_time(arrivals);
}

void Portfolio::serialize(StateArchive& archive) {
  archive(calendar_, rules_.first_equity, account_.equity, account_.peak_equity,
          account_.day_equity, account_.halt_days, volatility_, time_ns_, has_time_, has_traded_,
          is_ruined_, gross_value_);
}

// Of its last bar, only what is read once another has come.
void Portfolio::serialize(int instrument, StateArchive& archive) {
  Holding& own = holdings_[instrument];
  PositionState<double>& position = own.position;
  archive(position.units, position.entry_price, position.bars_held, position.last_fill,
          position.last_miss, own.now.time_ns, own.now.price, own.now.volatility, own.order.units,
          own.order.type, own.order.urgency, own.is_warm, own.exposure, own.weight, own.wanted,
          own.score, slots_[instrument].filled);
}

}  // namespace ml
