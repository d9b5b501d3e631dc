#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/account.hpp>
#include <ml/base/market/account/position.hpp>
#include <ml/base/market/execution/actions.hpp>
#include <ml/base/market/execution/fills.hpp>

// From a target exposure to an order. An exposure is from -1 to 1, as in Target.
namespace ml {

// What an exposure of 1 is worth, as a multiple of equity.
template <class Real>
ML_HOST_DEVICE Real full_position(const Rules<Real>& rules, const MarketBar<Real>& now) {
  const bool is_too_volatile = rules.leverage * now.volatility > rules.target_volatility;
  return is_too_volatile ? rules.target_volatility / now.volatility : rules.leverage;
}

// The position that an exposure stands for, before it is rounded to lots.
template <class Real>
ML_HOST_DEVICE Real units_for(Real exposure, const Rules<Real>& rules,
                              const AccountState<Real>& account, const MarketBar<Real>& now) {
  return exposure * full_position(rules, now) * account.equity / (now.price * rules.multiplier);
}

template <class Real>
ML_HOST_DEVICE ActionMask legal_actions(const Rules<Real>& rules, const AccountState<Real>& account,
                                        const MarketBar<Real>& now) {
  if (account.halted()) {
    return {.lowest = Exposure::kFlat, .highest = Exposure::kFlat, .market_only = true};
  }
  const Real full = units_for(Real(1), rules, account, now);
  const int halves =
      (full / 2 <= rules.max_position ? 1 : 0) + (full <= rules.max_position ? 1 : 0);
  constexpr int kFlat = static_cast<int>(Exposure::kFlat);
  return {.lowest = static_cast<Exposure>(rules.allow_short ? kFlat - halves : kFlat),
          .highest = static_cast<Exposure>(kFlat + halves),
          .market_only = rules.market_orders_only};
}

// 0 for a target within the dead band, unless it closes the position altogether.
template <class Real>
ML_HOST_DEVICE Real units_to_order(Real exposure, const Rules<Real>& rules,
                                   const AccountState<Real>& account,
                                   const PositionState<Real>& position,
                                   const MarketBar<Real>& now) {
  const Real target = units_for(exposure, rules, account, now);
  // To ask for the exposure that is held must not send an order for its rounding error.
  const Real band = std::max(rules.dead_band, Real(1e-9)) * units_for(Real(1), rules, account, now);
  const Real units = whole_lots(target, rules.lot) - position.units;
  const bool wanted = exposure == 0 ||
                      (std::abs(target - position.units) > band && std::abs(units) > rules.lot / 2);
  return wanted ? units : 0;
}

struct OrderStyle {
  OrderType order = OrderType::kMarket;
  Urgency urgency = Urgency::kNormal;
};

// The router, for a strategy that only says which exposure it wants.
template <class Real>
ML_HOST_DEVICE OrderStyle route(Real exposure, const Rules<Real>& rules,
                                const AccountState<Real>& account,
                                const PositionState<Real>& position, const MarketBar<Real>& now) {
  const Real size = std::abs(units_for(exposure, rules, account, now) - position.units);
  if (size > rules.volume_share * now.typical_volume / 2) {
    return {OrderType::kMarket, Urgency::kAggressive};  // the cap is near: widen it
  }
  if (now.half_spread > now.volatility && !rules.market_orders_only) {
    return {OrderType::kLimit, Urgency::kAggressive};  // to cross costs more than to wait
  }
  return {};
}

}  // namespace ml
