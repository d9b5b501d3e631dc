#pragma once

#include <ml/base/market/market_options.hpp>

namespace ml {

// MarketOptions as a step reads them: fitted values filled in, basis points as shares, and a
// limit that is not set as infinity. Market::rules() makes them.
template <class Real>
struct Rules {
  Real first_equity = 0;
  Real leverage = 0;
  Real max_position = 0;
  Real max_drawdown = 0;
  bool allow_short = true;

  Real multiplier = 0;
  Real lot = 0;
  Real tick = 0;

  Real taker_fee = 0;
  Real maker_fee = 0;
  Real impact = 0;
  Real dead_band = 0;
  Real volume_share = 0;

  RewardKind reward_kind = RewardKind::kLogReturn;
  Real reward_scale = 0;
  Real invested_deviation = 0;  // of a fully invested bar's scaled log return
  Real drawdown_penalty = 0;
  Real turnover_penalty = 0;
  Real sharpe_rate = 0;
};

}  // namespace ml
