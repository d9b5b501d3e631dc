#include <ml/base/market/backtest/detail/forecast_rule.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/market/backtest/detail/scores.hpp>

namespace ml {
namespace {

// As a share of equity.
double cost_of(double units, const Situation& situation) {
  if (units == 0) return 0;
  const Rules<double>& rules = situation.rules;
  const MarketBar<double>& now = situation.now;
  const Fill<double> fill = cross_spread(units, 0.0, rules, now);
  const double slippage = std::abs(units * fill.price) * now.price * rules.multiplier;
  return (slippage + fee_for(fill, now.price, now.adjustment, rules)) / situation.account.equity;
}

}  // namespace

Exposure exposure_for(const ReturnForecast& forecast, double cost_margin,
                      const Situation& situation) {
  const double variance = forecast.bars * situation.now.volatility * situation.now.volatility;
  const auto gain_of = [&](Exposure exposure) {
    const double weight = share_of(exposure) * full_position(situation.rules, situation.now);
    const double units = units_to_order(share_of(exposure), situation.rules, situation.account,
                                        situation.position, situation.now);
    return (weight * forecast.expected_return) - (weight * weight * variance / 2) -
           (cost_margin * cost_of(units, situation));
  };
  Exposure best = Exposure::kFlat;
  double best_gain = gain_of(best);
  for (int index = static_cast<int>(situation.mask.lowest);
       index <= static_cast<int>(situation.mask.highest); ++index) {
    const double gain = gain_of(static_cast<Exposure>(index));
    if (gain <= best_gain) continue;
    best = static_cast<Exposure>(index);
    best_gain = gain;
  }
  return best;
}

Target target_for(const ReturnForecast& forecast, const MarketFit& fit, double cost_margin,
                  const Situation& situation) {
  if (!fit.signal) return situation.route(share_of(exposure_for(forecast, cost_margin, situation)));
  const double unit = forecast_unit(fit, situation.now);
  const double full = kDeviationsForFull * fit.signal->strength * unit;
  // Within this, a trade would not pay for itself even if the forecast held over all its bars.
  const double units = units_for(1.0, situation.rules, situation.account, situation.now);
  const double min_band = cost_of(units, situation) /
                          (full_position(situation.rules, situation.now) * full * forecast.bars);
  const ExposureRule rule{static_cast<float>(cost_margin * std::max(fit.signal->band, min_band)),
                          rule_volatility(fit)};
  const double noise = fit.signal->noise * unit;
  const double believed = forecast.next_return - std::clamp(forecast.next_return, -noise, noise);
  // A forecast's last digits depend on how many are made at once, and its position must not.
  constexpr double kSteps = 32;
  return follow(rule, static_cast<float>(std::round(kSteps * believed / full) / kSteps), situation);
}

}  // namespace ml
