#pragma once

#include <limits>

#include <ml/base/host_device.hpp>
#include <ml/base/market/data/market_options.hpp>

namespace ml {

// Which of the account's features an agent sees, beside its exposure. The others read 0.
struct AccountView {
  bool drawdown = true;
  bool last_trade = true;  // its open profit, its age, its fill and its miss
  // In the place of that miss. Pooled instruments differ in it, and an agent is not told which one
  // it has.
  bool cost = false;
};

// MarketOptions as a step reads them: fitted values filled in, basis points as shares, and a
// limit that is not set as infinity. Market::rules() makes them.
template <class Real>
struct Rules {
  static constexpr Real kNoLimit = std::numeric_limits<Real>::infinity();
  static constexpr int kNever = std::numeric_limits<int>::max();

  Real first_equity = 0;
  Real leverage = 0;
  Real target_volatility = kNoLimit;  // of a full position, over one bar
  Real max_position = kNoLimit;
  Real max_drawdown = kNoLimit;
  Real max_daily_loss = kNoLimit;
  int rearm_days = kNever;
  bool allow_short = true;
  bool market_orders_only = false;  // the bars have no range by which to fill any other

  Real multiplier = 0;
  Real lot = 0;
  Real tick = 0;  // of prices as they traded, like fee_per_unit

  Real taker_fee = 0;
  Real maker_fee = 0;
  Real fee_per_unit = 0;
  Real min_fee = -kNoLimit;      // not 0, which would swallow a rebate
  bool spread_is_price = false;  // a distance in price, which a gap does not stretch
  Real impact = 0;
  Real dead_band = 0;
  Real volume_share = 0;
  Real trade_through = 0;

  Real long_rate = 0;
  Real short_rate = 0;
  Real cash_rate = 0;

  RewardKind reward_kind = RewardKind::kLogReturn;
  Real reward_scale = 0;
  Real invested_deviation = 0;  // of a fully invested bar's scaled log return
  Real drawdown_penalty = 0;
  Real turnover_penalty = 0;
  Real sharpe_rate = 0;
  Real risk_aversion = 1;
  AccountView account_view;

  // Of a full position's return over one bar.
  Real full_deviation() const { return invested_deviation / reward_scale; }

  ML_HOST_DEVICE bool has_loss_limit() const { return max_drawdown < 1 || max_daily_loss < 1; }
};

}  // namespace ml
