#include <algorithm>
#include <utility>
#include <vector>

#include <ml/base/detail/figures.hpp>
#include <ml/base/detail/parallel.hpp>

#include "base/market/backtest/simulation.hpp"
#include "base/market/data/price_quality.hpp"
#include "base/market/data/ticks.hpp"
#include "base/verdict/track_checks.hpp"

namespace ml {
namespace {

// What an instrument's bars in all the spans show. Each flaw is the worst of any span.
struct TradablePrices {
  PriceQuality quality;
  std::vector<std::pair<std::int64_t, double>> half_spreads;  // by time, as shares of the price
  // Means over those bars, as shares of the price.
  double own_spread = 0;
  double spread = 0;
  double tick = 0;
};

TradablePrices tradable_prices(std::span<const TradedSpan> spans, int instrument) {
  constexpr double kMaxSpread = 0.5;  // keeps a sale's price above 0
  TradablePrices prices;
  PriceQuality& worst = prices.quality;
  double rows = 0;
  for (const TradedSpan& traded : spans)
    rows += static_cast<double>(traded.panel.bars_of(instrument, traded.span).size());
  for (const TradedSpan& traded : spans) {
    const Market& market = traded.panel.market(instrument);
    const Span span = traded.panel.bars_of(instrument, traded.span);
    if (span.size() == 0) continue;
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
      prices.half_spreads.emplace_back(bar.time_ns, spread / 2);
      prices.own_spread += 2 * bar.half_spread / rows;
      prices.spread += spread / rows;
      prices.tick += tick / rows;
    }
  }
  return prices;
}

// Where the open is no new price the order waits for the close, and where that is none either it
// does not fill.
Stress crossing(const std::vector<TradablePrices>& all) {
  return [&all, reached = std::vector<std::size_t>(all.size())](StepInputs& in) mutable {
    const TradablePrices& prices = all[in.instrument];
    std::size_t& at = reached[in.instrument];
    while (prices.half_spreads[at].first < in.next.time_ns) ++at;
    in.order.type = OrderType::kMarket;
    in.now.half_spread = prices.half_spreads[std::max<std::size_t>(at, 1) - 1].second;
    in.next.half_spread = prices.half_spreads[at].second;
    MarketBar<double>& next = in.next;
    const auto repeats = [&] {
      return repeats_close(1 + next.open, next.adjustment / in.now.adjustment);
    };
    if (!prices.quality.has_new_opens() || repeats()) next.open = next.close;
    if (repeats()) next.session.takes_orders = false;
  };
}

// Every flaw of any instrument, and the means over all their bars.
TradablePrices together(const std::vector<TradablePrices>& all) {
  double rows = 0;
  for (const TradablePrices& own : all) rows += static_cast<double>(own.half_spreads.size());
  TradablePrices joined;
  for (const TradablePrices& own : all) {
    const double share = static_cast<double>(own.half_spreads.size()) / std::max(rows, 1.0);
    joined.quality.add_flaws(own.quality);
    joined.quality.repeated_opens += share * own.quality.repeated_opens;
    joined.own_spread += share * own.own_spread;
    joined.spread += share * own.spread;
    joined.tick += share * own.tick;
  }
  return joined;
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
  std::vector<TradablePrices> each(spans.front().panel.instruments());
  std::vector<int> stale_bars(each.size());
  ML_RETURN_IF_ERROR(run_in_parallel(each.size(), [&](std::size_t at) {
    each[at] = tradable_prices(spans, static_cast<int>(at));
    stale_bars[at] = each[at].quality.stale_bars;
    return ok();
  }));
  const TradablePrices prices = together(each);
  const bool waits = prices.quality.stale_bars > 0;
  std::vector<MarketPeriod> market;
  ML_ASSIGN_OR_RETURN(Backtest result, simulate(spans, {.seed = seed,
                                                        .stress = crossing(each),
                                                        .keeps_details = waits,
                                                        .market = waits ? nullptr : &market}));
  if (waits) {
    const Strategy late = delayed(std::exchange(result, {}), stale_bars);
    ML_ASSIGN_OR_RETURN(result, simulate(traded_by(late, spans), {.seed = seed,
                                                                  .stress = crossing(each),
                                                                  .keeps_details = false,
                                                                  .market = &market}));
  }
  std::vector<double> exposures(market.size());
  std::ranges::transform(market, exposures.begin(), &MarketPeriod::exposure);
  return CrossingTrack{{"crossing", returns_of(result.rows), result.performance},
                       std::move(exposures),
                       prices.spread / kBasisPoint,
                       advantages_of(agent, prices)};
}

}  // namespace ml
