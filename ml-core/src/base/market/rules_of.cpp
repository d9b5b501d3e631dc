// From a market's options and its fit to the numbers that a step reads.
#include <algorithm>
#include <cmath>

#include <ml/base/market/market.hpp>

#include "base/finite.hpp"

namespace ml {

// A half position pays from a quarter of a full one's forecast on, which is then above the noise.
double risk_aversion_for(const SignalFit& signal, double deviation) {
  return std::max(kDeviationsForFull * (signal.strength + (2 * signal.noise)) / deviation, 1.0);
}

template <class Real>
Rules<Real> rules_of(const MarketOptions& options, const MarketFit& fit) {
  const auto& [volume_unit, account, instrument, costs, carry, session, orders, reward, sizing,
               features, instruments] = options;
  const auto real = [](double value) { return static_cast<Real>(value); };
  const double target_volatility =
      sizing.target_volatility.value_or(kInfinity) / std::sqrt(fit.periods_per_year);
  const double deviation = std::min(account.leverage * fit.return_deviation, target_volatility);
  const double scale = reward.scale.value_or(1 / deviation);
  const double risk_aversion =
      reward.risk_aversion.value_or(reward.kind == RewardKind::kLogReturn && fit.signal
                                        ? risk_aversion_for(*fit.signal, deviation)
                                        : 1);
  return {.first_equity = real(account.equity),
          .leverage = real(account.leverage),
          .target_volatility = real(target_volatility),
          .max_position = real(account.max_position.value_or(kInfinity)),
          .max_drawdown = real(account.max_drawdown.value_or(kInfinity)),
          .max_daily_loss = real(account.max_daily_loss.value_or(kInfinity)),
          .rearm_days = account.rearm_days.value_or(Rules<Real>::kNever),
          .allow_short = account.allow_short,
          .market_orders_only = !fit.has_ranges,
          .multiplier = real(instrument.multiplier),
          .lot = real(instrument.lot.value_or(0)),
          .tick = real(instrument.tick.value_or(fit.tick)),
          .taker_fee = real(costs.taker_fee_bps.value_or(kAssumedTakerFeeBps) * kBasisPoint),
          .maker_fee = real(costs.maker_fee_bps.value_or(kAssumedMakerFeeBps) * kBasisPoint),
          .fee_per_unit = real(costs.fee_per_unit),
          .min_fee = real(costs.min_fee > 0 ? costs.min_fee : -kInfinity),
          .spread_is_price = costs.spread_column.empty()
                                 ? costs.spread_ticks.has_value()
                                 : costs.spread_column_unit != SpreadUnit::kBps,
          .impact = real(costs.impact.value_or(kAssumedImpact)),
          .dead_band = real(orders.dead_band),
          .volume_share = real(orders.volume_share),
          .trade_through = real(orders.trade_through),
          .long_rate = real(carry.long_rate),
          .short_rate = real(carry.short_rate),
          .cash_rate = real(carry.cash_rate),
          .reward_kind = reward.kind,
          .reward_scale = real(scale),
          .invested_deviation = real(scale * deviation),
          .drawdown_penalty = real(reward.drawdown_penalty),
          .turnover_penalty = real(reward.turnover_penalty_bps * kBasisPoint),
          .sharpe_rate = real(reward.sharpe_rate),
          .risk_aversion = real(risk_aversion),
          .account_view = fit.account_view()};
}

template Rules<float> rules_of(const MarketOptions&, const MarketFit&);
template Rules<double> rules_of(const MarketOptions&, const MarketFit&);

}  // namespace ml
