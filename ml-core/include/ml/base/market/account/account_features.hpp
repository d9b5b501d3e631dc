#pragma once

#include <algorithm>

#include <ml/base/host_device.hpp>
#include <ml/base/market/account/orders.hpp>

namespace ml {

inline constexpr int kAccountFeatures = 6;

ML_HOST_DEVICE inline void hide_account_features(AccountView view, float* features) {
  if (!view.drawdown) features[2] = 0;
  if (!view.last_trade) features[1] = features[3] = features[4] = features[5] = 0;
}

// Writes exposure, open profit, drawdown, time held, last fill and last miss. Each saturates at a
// size that a short episode reaches, so a long backtest shows the agent nothing new.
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
  features[5] = static_cast<float>(position.last_miss);
  hide_account_features(rules.account_view, features);
}

}  // namespace ml
