#include <ml/base/market/execution/quote_fills.hpp>

#include <algorithm>
#include <cmath>

#include "base/finite.hpp"

namespace ml {
namespace {

// A size that is not known counts as none.
double shown_part(double size, double displayed) {
  return std::isnan(displayed) ? 0 : std::min(size, displayed);
}

// What `rest` pays beyond the quote, on average: its impact, and at least a tick. Impact needs a
// volume. Without one, each further tick is taken to show as much as the quote does.
double beyond_quote(double rest, double shown, double touch, double tick,
                    const Rules<double>& rules, const MarketBar<double>& base) {
  if (std::isinf(base.typical_volume) && shown > 0)
    return tick * std::max((1 + (rest / shown)) / 2, 1.0);
  return std::max(tick, touch * impact_of(rest, rules, base));
}

// Takes the size on display at the far quote, and the rest too if its price is no worse than
// `limit`. The price is a move from the close of `base`.
Fill<double> take(double units, double limit, const BestQuote& quote, const QuoteFills& fills,
                  const Rules<double>& rules, const MarketBar<double>& base) {
  const double side = units > 0 ? 1 : -1;
  const double touch = units > 0 ? quote.ask : quote.bid;
  const double tick = fills.replayed->tick;
  const double room = (side * (limit - touch)) + (kTickSlack * tick);
  if (room < 0) return {};

  double size = std::abs(units);
  const double shown = shown_part(size, units > 0 ? quote.ask_size : quote.bid_size);
  const double more =
      std::min(beyond_quote(size - shown, shown, touch, tick, rules, base), touch / 2);
  if (shown < size && more > room) size = whole_lots(shown, rules.lot);
  if (size == 0) return {};

  const double spread = fills.spread_multiple * (quote.ask - quote.bid) / 2 / base.price;
  const double impact = more * std::max(size - shown, 0.0) / size / base.price;
  return {.units = side * size,
          .price = (quote.mid() / base.price) - 1 + (side * (spread + impact)),
          .spread = spread,
          .impact = impact};
}

// What is larger than the size on display on its own side would have held the price up.
Fill<double> rest(double units, const ReplayedOrders& own, const BestQuote& quote,
                  const Rules<double>& rules, const MarketBar<double>& now) {
  const double size =
      own.available < std::abs(units) ? whole_lots(own.available, rules.lot) : std::abs(units);
  if (size == 0) return {};
  const double excess = size - shown_part(size, units > 0 ? quote.bid_size : quote.ask_size);
  const double limit = own.limit_price / now.price;
  const double impact = limit * impact_of(excess, rules, now) * excess / size;
  return {.units = std::copysign(size, units),
          .price = limit - 1 + std::copysign(impact, units),
          .impact = impact,
          .rested = true};
}

}  // namespace

Fill<double> QuoteFills::fill(const Order<double>& order, const Rules<double>& rules,
                              const MarketBar<double>& now, const MarketBar<double>& next) const {
  const std::optional<BestQuote>& quote = replayed->arrival;
  if (order.units == 0 || !next.session.takes_orders || !quote) return {};
  const auto take_up_to = [&](double limit) {
    return take(order.units, limit, *quote, *this, rules, now);
  };
  const ReplayedOrders& own = replayed->of(order);
  if (order.type == OrderType::kMarket) return take_up_to(std::copysign(kInfinity, order.units));
  if (order.type == OrderType::kImmediateOrCancel) return take_up_to(own.ioc_price);
  const double behind =
      order.units > 0 ? quote->ask - own.limit_price : own.limit_price - quote->bid;
  return behind > kTickSlack * replayed->tick ? rest(order.units, own, *quote, rules, now)
                                              : take_up_to(own.limit_price);
}

Fill<double> QuoteFills::liquidate(double units, const Rules<double>& rules,
                                   const MarketBar<double>& bar) const {
  const std::optional<BestQuote>& quote = replayed->close;
  if (!quote) return BarFills<double>().liquidate(units, rules, bar);
  return take(units, std::copysign(kInfinity, units), *quote, *this, rules, bar);
}

}  // namespace ml
