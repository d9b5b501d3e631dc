#include <algorithm>
#include <vector>

#include <ml/base/detail/figures.hpp>

#include "base/market/backtest/simulation.hpp"
#include "base/market/data/price_quality.hpp"
#include "base/market/data/ticks.hpp"
#include "base/verdict/track_checks.hpp"

namespace ml {
namespace {

// What the bars of all the spans show. Each flaw is the worst of any span.
struct TradablePrices {
  PriceQuality quality;
  std::vector<double> half_spreads;  // [rows], shares of the price

  // Means over the rows, as shares of the price.
  double own_spread = 0;
  double spread = 0;
  double tick = 0;
};

TradablePrices tradable_prices(std::span<const TradedSpan> spans, double rows) {
  constexpr double kMaxSpread = 0.5;  // keeps a sale's price above 0
  TradablePrices prices;
  PriceQuality& worst = prices.quality;
  for (const auto& [market, span, make] : spans) {
    const PriceQuality quality = examine_prices(market.bars(), market.extra_columns(), span);
    worst.add_flaws(quality);
    worst.repeated_opens = std::max(worst.repeated_opens, quality.repeated_opens);
    const double stated_tick = market.options().instrument.tick.value_or(0);
    const std::vector<double> ticks =
        local_ticks(market.bars(), values_of(market.extra_columns(), kAdjustmentColumn), span);
    for (std::int64_t i = 0; i < span.size(); ++i) {
      const MarketBar<double>& bar = market.columns()[span.begin + i];
      const double tick = std::max(stated_tick, ticks[i]) * bar.adjustment / bar.price;
      const double spread =
          std::min(std::max({2 * bar.half_spread, tick, quality.spread}), kMaxSpread);
      prices.half_spreads.push_back(spread / 2);
      prices.own_spread += 2 * bar.half_spread / rows;
      prices.spread += spread / rows;
      prices.tick += tick / rows;
    }
  }
  return prices;
}

// Where the open is no new price the order waits for the close, and where that is none either it
// does not fill.
Stress crossing(const TradablePrices& prices) {
  return [&prices](StepInputs& in) {
    in.target.order = OrderType::kMarket;
    in.now.half_spread = prices.half_spreads[in.row - 1];
    in.next.half_spread = prices.half_spreads[in.row];
    MarketBar<double>& next = in.next;
    const auto repeats = [&] {
      return repeats_close(1 + next.open, next.adjustment / in.now.adjustment);
    };
    if (!prices.quality.has_new_opens() || repeats()) next.open = next.close;
    if (repeats()) next.session.takes_orders = false;
  };
}

std::string in_bps(double share) { return figure(share / kBasisPoint, 2) + " bps"; }

std::vector<std::string> advantages_of(const Backtest& agent, const TradablePrices& prices) {
  const PriceQuality& quality = prices.quality;
  const bool is_wider = prices.spread > 1.1 * prices.own_spread;
  // On a coarse tick, prices repeat anyway.
  const bool is_coarse = is_wider && prices.spread < 2 * prices.tick;
  std::vector<std::string> found;
  if (quality.computed_opens) {
    found.emplace_back("opens that follow from earlier bars, as those of smoothed candles do");
  } else if (quality.copied_opens || (quality.repeated_opens >= 0.25 && !is_coarse)) {
    found.emplace_back("opens that only repeat the last close");
  }
  if (quality.smoothing > 0) {
    found.push_back(concat("stale or averaged prices, whose returns correlate by ",
                           figure(quality.smoothing, 2), " from one bar to the next"));
  }
  if (quality.has_lasting_errors)
    found.emplace_back("wrong prices that stand for a few bars and then return");
  if (is_wider) {
    found.push_back(concat("a spread of ", in_bps(prices.own_spread), ", where ",
                           is_coarse ? "one tick is " + in_bps(prices.tick)
                                     : "the bars bounce between a bid and an ask " +
                                           in_bps(prices.spread) + " apart"));
  }
  const auto waited = std::ranges::count_if(agent.orders, [](const OrderRecord& order) {
    return order.filled != 0 && order.type != OrderType::kMarket;
  });
  if (waited > agent.performance.trades / 10) {
    found.emplace_back("limit or immediate-or-cancel orders, whose fills bars cannot prove");
  }
  return found;
}

}  // namespace

Result<CrossingTrack> crossing_track(std::span<const TradedSpan> spans, const Backtest& agent,
                                     std::uint64_t seed) {
  const TradablePrices prices = tradable_prices(spans, static_cast<double>(agent.rows.size()));
  ML_ASSIGN_OR_RETURN(Backtest result, simulate(spans, seed, crossing(prices)));
  if (prices.quality.stale_bars > 0) {
    const Strategy late = delayed(result, prices.quality.stale_bars);
    ML_ASSIGN_OR_RETURN(result, simulate(traded_by(late, spans), seed, crossing(prices)));
  }
  std::vector<double> exposures(result.rows.size() - 1);
  std::ranges::transform(std::span(result.rows).subspan(1), exposures.begin(), exposure_of);
  return CrossingTrack{{"crossing", returns_of(result.rows), result.performance},
                       std::move(exposures),
                       prices.spread / kBasisPoint,
                       advantages_of(agent, prices)};
}

}  // namespace ml
