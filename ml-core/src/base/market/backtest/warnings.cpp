#include <algorithm>
#include <cmath>

#include <ml/base/market/account/orders.hpp>
#include <ml/base/market/backtest/backtest.hpp>

#include "base/market/backtest/simulation.hpp"

namespace ml {
namespace {

using Warnings = std::vector<std::string>;

void check_volume(const Market& market, Span span, Warnings& warnings) {
  const auto unlimited =
      std::ranges::count_if(span.of(market.columns()),
                            [](const MarketBar<double>& bar) { return std::isinf(bar.volume); });
  if (unlimited == 0) return;
  const std::string lack = market.options().volume_unit == VolumeUnit::kTicks
                               ? "data.volume_unit is ticks"
                               : "the data has no volume";
  warnings.push_back(concat(
      lack, unlimited < span.size() ? concat(" in the span's first ", unlimited, " bars") : "",
      ", so orders of any size fill and costs.impact has no effect"));
}

void check_sizes(const Market& market, Span span, Warnings& warnings) {
  const AccountOptions& account = market.options().account;
  const InstrumentOptions& instrument = market.options().instrument;
  const double unit_value = instrument.multiplier * market.bars()[span.begin].close;
  const double half_position =
      account.equity * full_position(market.rules(), market.columns()[span.begin]) / 2;
  const double lot_value = instrument.lot.value_or(0) * unit_value;
  if (lot_value > half_position) {
    warnings.push_back(concat(
        "one lot is worth ", lot_value, ", so the account cannot hold a half position of ",
        half_position, "; raise account.equity or account.leverage, or lower instrument.lot"));
  }
  if (account.max_position && *account.max_position * unit_value < half_position) {
    warnings.push_back(concat("a half position is ", half_position / unit_value,
                              " units, so account.max_position allows no position at all;",
                              " raise it, or lower account.leverage"));
  }
}

void check_hours(const Market& market, Span span, Warnings& warnings) {
  const auto shut = std::ranges::count_if(
      span.of(market.columns()), [](const MarketBar<double>& bar) { return !bar.session.is_open; });
  if (10 * shut <= span.size()) return;
  warnings.push_back(
      concat(shut, " of ", span.size(),
             " bars lie outside the trading hours, and fill no order; if they should, check "
             "session.zone, session.open, session.close and the zone of the data's times"));
}

void check_costs(const Market& market, Span span, Warnings& warnings) {
  const CostOptions& costs = market.options().costs;
  if (costs.spread_bps && (costs.spread_ticks || !costs.spread_column.empty())) {
    warnings.push_back(
        concat("costs.spread_bps gives way to ",
               costs.spread_column.empty() ? "costs.spread_ticks" : "costs.spread_column",
               "; set only one of them"));
  }

  // Funding is seldom settled more often than every four hours.
  const auto paying = std::ranges::count_if(
      span.of(market.columns()), [](const MarketBar<double>& bar) { return bar.funding != 0; });
  if (!market.options().carry.funding_hours && market.fit().interval_s < 4 * 3600 &&
      2 * paying > span.size()) {
    warnings.push_back(concat("funding is paid in full on ", paying, " of ", span.size(),
                              " bars; if the column repeats the rate in force, set "
                              "carry.funding_hours to the hours that a rate covers"));
  }
}

void warn_of_volume_cap(std::span<const OrderRecord> orders, Warnings& warnings) {
  const auto capped = std::ranges::count_if(orders, &OrderRecord::capped);
  const auto sent = std::ranges::count_if(orders, [](const OrderRecord& order) {
    return !order.expired && order.liquidation == Liquidation::kNone;
  });
  if (2 * capped <= sent) return;
  warnings.push_back(
      concat("the volume cap cut ", capped, " of ", sent,
             " orders; if a unit of volume is a contract, set instrument.multiplier to its size,",
             " and otherwise lower account.equity or raise orders.volume_share"));
}

void warn_of_missed_closes(std::span<const OrderRecord> orders, Warnings& warnings) {
  const auto missed =
      std::ranges::count(orders, Liquidation::kMissedClose, &OrderRecord::liquidation);
  if (missed == 0) return;
  warnings.push_back(
      concat("a position was held over ", missed,
             " of the breaks, since the data has no bar at the close before them; unless these are "
             "early closes, set session.close earlier"));
}

}  // namespace

std::vector<std::string> market_warnings(const Panel& panel, Span span) {
  std::vector<Warnings> each(panel.instruments());
  for (int instrument = 0; instrument < panel.instruments(); ++instrument) {
    const Span own = panel.bars_of(instrument, span);
    if (own.size() == 0) continue;
    for (const auto check : {check_volume, check_sizes, check_hours, check_costs})
      check(panel.market(instrument), own, each[instrument]);
  }
  return panel.instruments() == 1 ? each.front() : warnings_by_symbol(panel.symbols(), each);
}

std::vector<std::string> order_warnings(std::span<const OrderRecord> orders) {
  Warnings warnings;
  warn_of_volume_cap(orders, warnings);
  warn_of_missed_closes(orders, warnings);
  return warnings;
}

}  // namespace ml
