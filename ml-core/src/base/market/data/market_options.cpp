#include <ml/base/market/data/market_options.hpp>

#include <ml/base/options.hpp>

namespace ml {

void declare(OptionSet& set, AccountOptions& account) {
  set.add("account.equity", account.equity, "The money that the account starts with.")
      .between(1e-6, 1e15);
  set.add("account.leverage", account.leverage, "The largest position, as a multiple of equity.")
      .between(0.001, 1000);
  set.add("account.allow_short", account.allow_short, "Whether the account may sell short.");
  set.add("account.max_position", account.max_position,
          "Exposures that need more units than this are not allowed.")
      .above(0)
      .when_empty("none");
  set.add("account.max_drawdown", account.max_drawdown,
          "Equity this share below its peak, at a bar's worst price, liquidates and halts.")
      .above(0)
      .below(1)
      .when_empty("none");
  set.add("account.max_daily_loss", account.max_daily_loss,
          "A loss of this share in one trading day liquidates, and halts until the next.")
      .above(0)
      .below(1)
      .when_empty("none");
  set.add("account.rearm_days", account.rearm_days,
          "After a drawdown breach, trading resumes once this many trading days have begun.")
      .between(1, 100'000)
      .when_empty("never");
  set.add("account.max_gross", account.max_gross,
          "The limit on a portfolio's longs plus its shorts, as a multiple of equity. auto is "
          "account.leverage.")
      .between(0.001, 1000);
  set.add("account.max_net", account.max_net,
          "The limit on a portfolio's longs less its shorts, on either side, as a multiple of "
          "equity.")
      .between(0, 1000)
      .when_empty("none");
}

void declare(OptionSet& set, InstrumentOptions& instrument) {
  set.add("instrument.multiplier", instrument.multiplier,
          "What one unit is worth, as a multiple of the price.")
      .between(1e-9, 1e9);
  set.add("instrument.lot", instrument.lot,
          "Orders are whole multiples of this many units; 0 allows fractions. auto is 1 where a "
          "file's volumes are whole and a unit is worth under 1% of a full position, and else 0.")
      .between(0, 1e15);
  set.add("instrument.tick", instrument.tick,
          "The smallest price step; auto infers it from the training span.")
      .between(0, 1e15);
  set.add("instrument.currency", instrument.currency,
          "The currency of its prices. The instruments of a portfolio must all have the same.");
}

void declare(OptionSet& set, CostOptions& costs) {
  set.add("costs.spread_bps", costs.spread_bps,
          "The full spread, in basis points. An order that crosses it pays half. auto assumes 2, "
          "or one tick or what the bars clearly show if that is more. Bars that are built from "
          "quotes have their own.")
      .between(0, 1000);
  set.add("costs.taker_fee_bps", costs.taker_fee_bps,
          "The fee for an order that crosses the spread, in basis points; auto assumes 1.")
      .between(0, 1000);
  set.add("costs.maker_fee_bps", costs.maker_fee_bps,
          "The fee for a limit order that rested, in basis points; negative for a rebate. "
          "auto assumes 0.5.")
      .between(-100, 1000);
  set.add("costs.impact", costs.impact,
          "An order moves its price by this * volatility * sqrt(size / volume); auto assumes 0.5.")
      .between(0, 100);
  set.add("costs.fee_per_unit", costs.fee_per_unit,
          "A further fee for each share or contract traded, in the account's currency.")
      .between(0, 1e9);
  set.add("costs.min_fee", costs.min_fee, "The minimum fee of an order, if any of it fills.")
      .between(0, 1e9);
  set.add("costs.spread_ticks", costs.spread_ticks,
          "The full spread in ticks, in place of costs.spread_bps.")
      .between(0, 1e6)
      .when_empty("none");
  set.add("costs.spread_column", costs.spread_column,
          "A column of the data with the full spread at each bar's close, in place of both.");
  set.add("costs.spread_column_unit", costs.spread_column_unit, {"price", "bps", "ticks"},
          "The unit of costs.spread_column.");
}

void declare(OptionSet& set, CarryOptions& carry) {
  set.add("carry.long_rate", carry.long_rate,
          "The share of its value that a long position earns in a year; negative to pay.")
      .between(-10, 10);
  set.add("carry.short_rate", carry.short_rate,
          "The share of its value that a short position earns in a year: -0.01 is a borrowing fee "
          "of 1%.")
      .between(-10, 10);
  set.add("carry.cash_rate", carry.cash_rate,
          "The yearly interest on cash, which negative cash pays.")
      .between(-10, 10);
  set.add("carry.funding_column", carry.funding_column,
          "A column of the data with the share of its value that a long pays and a short earns.");
  set.add("carry.funding_hours", carry.funding_hours,
          "The funding column holds the rate in force, for this many hours; with none, single "
          "payments.")
      .between(0.01, 8784)
      .when_empty("none");
}

void declare(OptionSet& set, SessionOptions& session) {
  set.add("session.zone", session.zone,
          "The zone of the trading hours, trading days and time features, such as Europe/London.");
  set.add("session.open", session.open,
          "When trading starts, such as 09:30; without it the market never closes.");
  set.add("session.close", session.close,
          "When trading ends. If that is not after the open, the session opens on the day before.");
  set.add("session.days", session.days, "The days, mon to sun, on which a session closes.");
  set.add("session.flat_at_close", session.flat_at_close,
          "Closes the position at the end of every session.");
  set.add("session.flat_at_weekend", session.flat_at_weekend,
          "Closes the position before a day without a session.");
}

void declare(OptionSet& set, OrderOptions& orders) {
  set.add("orders.dead_band", orders.dead_band,
          "No order is sent for a target this near, as a share of the largest position.")
      .at_least(0)
      .below(0.5);
  set.add("orders.volume_share", orders.volume_share,
          "The maximum share of a bar's volume that an order takes; half if patient, twice if "
          "aggressive.")
      .above(0)
      .at_most(0.5);
  set.add(
         "orders.trade_through", orders.trade_through,
         "A resting order fills only if the price goes this share of a bar's volatility beyond it.")
      .between(0, 10);
  set.add("orders.latency_ms", orders.latency_ms,
          "In a replay of quotes, an order reaches the market this long after its bar has begun.")
      .between(0, 1e9);
}

void declare(OptionSet& set, RewardOptions& reward) {
  set.add("reward.kind", reward.kind, {"log_return", "differential_sharpe"},
          "What the agent is rewarded for.");
  set.add("reward.scale", reward.scale,
          "Multiplies log returns; auto gives a fully invested bar a deviation of 1.")
      .between(1e-3, 1e9);
  set.add("reward.drawdown_penalty", reward.drawdown_penalty,
          "This multiple of each rise in drawdown is taken from the log return.")
      .between(0, 1000);
  set.add("reward.turnover_penalty_bps", reward.turnover_penalty_bps,
          "A fee on the value traded that only the reward pays, in basis points.")
      .between(0, 10'000);
  set.add("reward.sharpe_rate", reward.sharpe_rate,
          "How fast the differential Sharpe ratio forgets.")
      .above(0)
      .below(1);
  set.add("reward.risk_aversion", reward.risk_aversion,
          "The weight of variance against return; 1 gives the plain log return. With auto, a "
          "forecast of twice the usual size asks for a full position.")
      .between(1, 1e9);
}

void declare(OptionSet& set, FeatureOptions& features) {
  set.add("features.exclude", features.exclude,
          "Features that no model or baseline sees. A name that ends in * stands for all that "
          "start with it.");
  set.add("features.returns_over", features.returns_over,
          "Adds the return over each of these numbers of bars, such as 252 for a year of days.")
      .between(61, 100'000);
}

void declare(OptionSet& set, MarketOptions& options) {
  set.add("data.volume_unit", options.volume_unit, {"contracts", "base", "quote", "ticks"},
          "What volume counts: units of the position, the underlying, money, or price changes.");
  declare(set, options.account);
  set.add("sizing.target_volatility", options.sizing.target_volatility,
          "The yearly volatility of a full position, such as 0.1, within account.leverage. With "
          "none, a full position is the leverage limit; a portfolio takes 0.1.")
      .between(1e-4, 100)
      .when_empty("none");
  set.add("sizing.portfolio_volatility", options.sizing.portfolio_volatility,
          "The yearly volatility at which a portfolio as a whole is held, within its limits.")
      .between(1e-4, 100)
      .when_empty("none");
  set.add("sizing.weights", options.sizing.weights, {"auto", "risk", "equal"},
          "Whether a portfolio's full positions have equal volatility or equal value. auto is risk "
          "for a model that learned from several instruments, or under a target volatility.");
  set.add("sizing.top_k", options.sizing.top_k,
          "A portfolio holds only the instruments with the K highest scores, and is short of those "
          "with the K lowest if it may be.")
      .between(1, 100'000)
      .when_empty("none");
  declare(set, options.instrument);
  declare(set, options.costs);
  declare(set, options.carry);
  declare(set, options.session);
  declare(set, options.orders);
  declare(set, options.reward);
  declare(set, options.features);
}

}  // namespace ml
