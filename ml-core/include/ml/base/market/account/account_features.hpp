#pragma once

#include <algorithm>
#include <cmath>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/orders.hpp>

namespace ml {

inline constexpr int kAccountFeatures = 6;

ML_HOST_DEVICE inline void hide_account_features(AccountView view, float* features) {
  if (!view.drawdown) features[2] = 0;
  if (!view.last_trade) features[1] = features[3] = features[4] = 0;
  if (!view.last_trade && !view.cost) features[5] = 0;
}

// The spread and the fees of a trade against a bar's volatility: 0 at 3.4%, and from -1 to 2.
template <class Real>
ML_HOST_DEVICE float cost_feature(const Rules<Real>& rules, const MarketBar<Real>& now) {
  const Real cost = now.half_spread + rules.taker_fee +
                    (now.adjustment * rules.fee_per_unit / (now.price * rules.multiplier));
  return fminf(log1pf(fmaxf(static_cast<float>(50 * cost / now.volatility), 0)) - 1, 2);
}

// Writes exposure, open profit, drawdown, time held, last fill, and last miss or cost. Each
// saturates at a size that a short episode reaches, so a long backtest shows the agent nothing new.
template <class Real>
ML_HOST_DEVICE void write_account_features(const Rules<Real>& rules,
                                           const AccountState<Real>& account,
                                           const PositionState<Real>& position,
                                           const MarketBar<Real>& now, float* features) {
  const auto within = [](Real value, Real bound) {
    return static_cast<float>(std::clamp(value, -bound, bound));
  };
  const Real gain = position.units == 0 ? 0 : (now.price / position.entry_price) - 1;
  const Real full = full_position(rules, now);
  const Real large_move = 8 * now.volatility;
  // Under a limit, what matters about a loss is how near the limit it is.
  const Real loss = rules.has_loss_limit() ? account.share_of_limit(rules)
                                           : account.drawdown() / (2 * large_move * full);
  features[0] = within(position.units / units_for(Real(1), rules, account, now), 2);
  features[1] = within((position.units < 0 ? -gain : gain) / large_move, 1);
  features[2] = within(loss, 1);
  features[3] = within(static_cast<Real>(position.bars_held) / 32, 1);
  features[4] = within(position.last_fill / (2 * full), 1);
  features[5] =
      rules.account_view.cost ? cost_feature(rules, now) : static_cast<float>(position.last_miss);
  hide_account_features(rules.account_view, features);
}

}  // namespace ml
