#include <ml/base/market/market_options.hpp>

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
          "Once equity is this share below its peak, the account must go flat.")
      .above(0)
      .below(1)
      .when_empty("none");
}

void declare(OptionSet& set, InstrumentOptions& instrument) {
  set.add("instrument.multiplier", instrument.multiplier,
          "What one unit is worth, as a multiple of the price.")
      .between(1e-9, 1e9);
  set.add("instrument.lot", instrument.lot,
          "Orders are whole multiples of this many units; 0 allows fractions.")
      .between(0, 1e15);
  set.add("instrument.tick", instrument.tick,
          "The smallest price step; auto infers it from the training span.")
      .between(0, 1e15);
}

void declare(OptionSet& set, CostOptions& costs) {
  set.add("costs.spread_bps", costs.spread_bps,
          "The full spread, in basis points. An order that crosses it pays half.")
      .between(0, 1000);
  set.add("costs.taker_fee_bps", costs.taker_fee_bps,
          "The fee for an order that crosses the spread, in basis points.")
      .between(0, 1000);
  set.add("costs.maker_fee_bps", costs.maker_fee_bps,
          "The fee for a limit order that rested, in basis points; negative for a rebate.")
      .between(-100, 1000);
  set.add("costs.impact", costs.impact,
          "An order moves its price by this * volatility * sqrt(size / volume).")
      .between(0, 100);
}

void declare(OptionSet& set, OrderOptions& orders) {
  set.add("orders.dead_band", orders.dead_band,
          "No order is sent for a target this near, as a share of the largest position.")
      .at_least(0)
      .below(0.5);
  set.add("orders.volume_share", orders.volume_share,
          "The most of a bar's volume that an order takes; half if patient, twice if aggressive.")
      .above(0)
      .at_most(0.5);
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
}

void declare(OptionSet& set, MarketOptions& options) {
  declare(set, options.account);
  declare(set, options.instrument);
  declare(set, options.costs);
  declare(set, options.orders);
  declare(set, options.reward);
}

}  // namespace ml
