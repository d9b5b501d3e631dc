#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/base/market/data/market_bar.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/base/market/execution/rules.hpp>
#include <ml/base/random.hpp>

// From an order to a fill. `now` is the bar at whose close the order is sent, and `next` the one
// during which it lives. Prices are moves: price / now.price - 1.
namespace ml {

template <class Real>
struct Order {
  Real units = 0;  // negative to sell; 0 for no order
  OrderType type = OrderType::kMarket;
  Urgency urgency = Urgency::kNormal;
};

template <class Real>
struct Fill {
  Real units = 0;
  Real price = 0;       // a move, with spread and impact in it
  Real spread = 0;      // how much of the move is owed to the spread; never negative
  Real impact = 0;      // and how much to impact
  bool rested = false;  // in the book, and so pays the maker fee
  bool capped = false;  // the bar's volume cut the size
};

// In the account's currency, for a fill whose price is a move from `base`. One unit of the
// position was `adjustment` units when it traded.
template <class Real>
ML_HOST_DEVICE Real fee_for(const Fill<Real>& fill, Real base, Real adjustment,
                            const Rules<Real>& rules) {
  if (fill.units == 0) return 0;
  const Real unit_value = base * rules.multiplier * (1 + fill.price);
  const Real rate = fill.rested ? rules.maker_fee : rules.taker_fee;
  const Real unit_fee = (unit_value * rate) + (adjustment * rules.fee_per_unit);
  return std::max(std::abs(fill.units) * unit_fee, rules.min_fee);
}

// As a share of the close.
template <class Real>
ML_HOST_DEVICE Real tick_share(const Rules<Real>& rules, const MarketBar<Real>& now) {
  return rules.tick * now.adjustment / now.price;
}

// Whether `bar` is locked at a limit that leaves nobody to take the other side.
template <class Real>
ML_HOST_DEVICE bool is_locked_against(Real units, const MarketBar<Real>& bar) {
  return bar.liquidity == (units > 0 ? Liquidity::kLockedUp : Liquidity::kLockedDown);
}

// Rounds towards 0, but forgives the rounding error of a size that is a whole number of lots.
template <class Real>
ML_HOST_DEVICE Real whole_lots(Real units, Real lot) {
  if (lot == 0) return units;
  return std::trunc((units / lot) + std::copysign(Real(1e-4), units)) * lot;
}

// Where in the queue a limit order stands, or in the spread the close, in [0, 1). It goes by the
// bar's time, not its index, so that it does not depend on where a file starts. `queue` is a Random
// of Stream::kQueue.
ML_HOST_DEVICE inline float queue_draw(Random queue, int environment, std::int64_t time_ns) {
  return queue.uniform(static_cast<std::uint64_t>(time_ns), environment);
}

// What an order of this size pays for moving the price, as a share of it.
template <class Real>
ML_HOST_DEVICE Real impact_of(Real units, const Rules<Real>& rules, const MarketBar<Real>& now) {
  constexpr Real kMaxImpact = 0.5;  // keeps a sale's price above 0
  const Real share =
      rules.impact * now.volatility * std::sqrt(std::abs(units) / now.typical_volume);
  return share < kMaxImpact ? share : kMaxImpact;
}

// The fill of a taker when the price has moved by `move`.
template <class Real>
ML_HOST_DEVICE Fill<Real> cross_spread(Real units, Real move, const Rules<Real>& rules,
                                       const MarketBar<Real>& now) {
  const Real spread = (rules.spread_is_price ? 1 : 1 + move) * now.half_spread;
  const Real impact = (1 + move) * impact_of(units, rules, now);
  return {.units = units,
          .price = move + std::copysign(spread + impact, units),
          .spread = spread,
          .impact = impact};
}

// Of a tick: prices on the grid must not differ by rounding.
inline constexpr double kTickSlack = 1e-3;

// How far behind the close a limit order rests: at the near quote, or a quarter or a half of a
// bar's volatility behind that.
template <class Real>
ML_HOST_DEVICE Real limit_distance(Urgency urgency, const Rules<Real>& rules,
                                   const MarketBar<Real>& now) {
  const Real tick = tick_share(rules, now);
  const auto patience = static_cast<Real>(2 - static_cast<int>(urgency));
  const Real distance = now.half_spread + (patience * now.volatility / 4);
  return tick > 0 ? std::ceil((distance / tick) - Real(kTickSlack)) * tick : distance;
}

// Half, once or twice the usual.
template <class Real>
ML_HOST_DEVICE Real urgency_factor(Urgency urgency) {
  return static_cast<Real>(1U << static_cast<unsigned>(urgency)) / 2;
}

// How far beyond the close an immediate-or-cancel order still fills.
template <class Real>
ML_HOST_DEVICE Real ioc_tolerance(Urgency urgency, const MarketBar<Real>& now) {
  return now.half_spread + (urgency_factor<Real>(urgency) * now.volatility / 4);
}

// Little trades at the tip of a bar, and the price tends to come back from it, so the price must go
// well through the limit. A large order would have held the price up, and pays that as impact.
template <class Real>
ML_HOST_DEVICE Fill<Real> fill_limit(Real units, Urgency urgency, const Rules<Real>& rules,
                                     const MarketBar<Real>& now, const MarketBar<Real>& next,
                                     Real draw) {
  const Real side = units > 0 ? 1 : -1;
  const Real limit = -side * limit_distance(urgency, rules, now);

  const Fill<Real> taken = cross_spread(units, next.open, rules, now);
  if (side * (limit - next.open) >= taken.spread) return taken;  // marketable at the open

  const Real through = side * (limit - (units > 0 ? next.low : next.high));
  const Real needed = ((1 - Real(kTickSlack)) * tick_share(rules, now)) +
                      (draw * 2 * now.half_spread) + (rules.trade_through * now.volatility);
  if (through <= needed) return {};
  const Real impact = (1 + limit) * impact_of(units, rules, now);
  return {.units = units, .price = limit + (side * impact), .impact = impact, .rested = true};
}

// A bar does not say on which side of the spread its prices traded. So a move in the order's favour
// counts only beyond the spread, and for half of all draws the far quote is a whole spread away.
template <class Real>
ML_HOST_DEVICE Fill<Real> fill_ioc(Real units, Urgency urgency, const Rules<Real>& rules,
                                   const MarketBar<Real>& now, const MarketBar<Real>& next,
                                   Real draw) {
  const Real side = units > 0 ? 1 : -1;
  const Real bounce = std::min(std::max(-side * next.open, Real(0)), 2 * now.half_spread);
  const Fill<Real> taken = cross_spread(units, next.open + (side * bounce), rules, now);
  const Real far_quote = (side * taken.price) + (2 * draw < 1 ? 0 : now.half_spread);
  return far_quote > ioc_tolerance(urgency, now) ? Fill<Real>() : taken;
}

// The fill model for bars. step_market() takes any type with these two methods.
template <class Real>
struct BarFills {
  Real draw = 0;  // a queue_draw()

  ML_HOST_DEVICE Fill<Real> fill(const Order<Real>& order, const Rules<Real>& rules,
                                 const MarketBar<Real>& now, const MarketBar<Real>& next) const {
    if (order.units == 0 || !next.session.takes_orders) return {};
    if (is_locked_against(order.units, next)) return {};
    // A lone close would let these pick the prints that happen to favour them.
    if (next.liquidity == Liquidity::kCloseOnly && order.type != OrderType::kMarket) return {};
    const Real share = rules.volume_share *
                       (order.type == OrderType::kMarket ? urgency_factor<Real>(order.urgency) : 1);
    const Real cap = whole_lots(share * next.volume, rules.lot);
    if (cap == 0) return {.capped = true};
    const bool capped = std::abs(order.units) > cap;
    const Real units = capped ? std::copysign(cap, order.units) : order.units;

    Fill<Real> made;
    if (order.type == OrderType::kMarket) {
      made = cross_spread(units, next.open, rules, now);
    } else if (order.type == OrderType::kLimit) {
      made = fill_limit(units, order.urgency, rules, now, next, draw);
    } else {
      made = fill_ioc(units, order.urgency, rules, now, next, draw);
    }
    made.capped = capped && made.units != 0;
    return made;
  }

  // A trade that is forced at the close of `bar`. Its price is a move from that close.
  ML_HOST_DEVICE Fill<Real> liquidate(Real units, const Rules<Real>& rules,
                                      const MarketBar<Real>& bar) const {
    return cross_spread(units, Real(0), rules, bar);
  }
};

}  // namespace ml
