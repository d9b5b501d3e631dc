#include <ml/base/market/signal/detail/exposure_account.hpp>

#include <algorithm>
#include <iterator>

#include <ml/base/market/step.hpp>

namespace ml {
namespace {

// Spread and fees, as a share of the value traded. A minimum fee is spread over a usual trade.
double fixed_cost(double full_units, const Rules<double>& rules, const MarketBar<double>& now) {
  const double units = full_units / 4;
  return now.half_spread + (fee_for({.units = units}, now.price, now.adjustment, rules) /
                            (units * now.price * rules.multiplier));
}

}  // namespace

std::vector<ExposureBar> exposure_bars(const Market& market, Span span) {
  const Rules<double> rules = market.rules();
  const auto account = AccountState<double>::with_equity(rules.first_equity);
  const auto narrow = [](double value) { return static_cast<float>(value); };
  std::vector<ExposureBar> bars;
  bars.reserve(span.size());
  for (std::int64_t bar = span.begin; bar + 2 < span.end; ++bar) {
    const MarketBar<double>& now = market.columns()[bar];
    const MarketBar<double>& next = market.columns()[bar + 1];
    const bool closes = next.session.closing != Closing::kNone;
    const double gap = closes ? 0 : market.columns()[bar + 2].open;
    const double full = full_position(rules, now);
    const double units = units_for(1.0, rules, account, now);
    const double unsized = unsized_volatility(rules, now);
    const auto carry = [&](double value) {
      return narrow(carry_cost(value, 0.0, rules, next) + (value * next.funding_within));
    };
    const ActionMask mask = legal_actions(rules, account, now);
    bars.push_back({.sizing = narrow(unsized > 0 ? market.fit().return_deviation / unsized : 1),
                    .gain = narrow(full * (((1 + next.close) * (1 + gap) / (1 + next.open)) - 1)),
                    .volatility = narrow(full * now.volatility),
                    .cost = narrow(full * fixed_cost(units, rules, now)),
                    .impact = narrow(full * impact_of(units, rules, now)),
                    .long_carry = carry(full),
                    .short_carry = carry(-full),
                    .lowest = share_of<float>(mask.lowest),
                    .highest = share_of<float>(mask.highest),
                    .takes_orders = next.session.takes_orders,
                    .closes = closes});
  }
  return bars;
}

PooledBars PooledBars::of(const Panel& panel, Span times) {
  PooledBars pooled;
  for (int at = 0; at < panel.instruments(); ++at) {
    const Span all = panel.bars_of(at, times);
    const std::vector<ExposureBar> own = exposure_bars(panel.market(at), all);
    const Span traded = pooled.spans.emplace_back(all.begin, all.begin + std::ssize(own));
    std::ranges::copy(own, std::back_inserter(pooled.bars));
    std::ranges::copy(panel.times_of(at, traded), std::back_inserter(pooled.times));
  }
  return pooled;
}

std::vector<float> PooledBars::observations(const Panel& panel) const {
  std::vector<float> rows(bars.size() * panel.observation_size());
  float* row = rows.data();
  for (int at = 0; at < panel.instruments(); ++at)
    row = panel.market(at).write_observations(spans[at], row);
  return rows;
}

}  // namespace ml
