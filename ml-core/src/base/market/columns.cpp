#include "base/market/columns.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <ml/base/market/indicators.hpp>

#include "base/market/calendar.hpp"

namespace ml {
namespace {

using Columns = std::vector<MarketBar<double>>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kHoursPerYear = 365 * 24;

// Beyond these a number is surely in another unit than the options say.
constexpr double kMostSpread = 0.5;
constexpr double kMostFunding = 0.1;

// In the units of the position.
double volume_of(const Bar& bar, const MarketOptions& options) {
  const double multiplier = options.instrument.multiplier;
  switch (options.volume_unit) {
    case VolumeUnit::kBase:
      return bar.volume / multiplier;
    case VolumeUnit::kQuote:
      return bar.volume / (bar.close * multiplier);
    case VolumeUnit::kTicks:
      return 0;
    default:
      return bar.volume;
  }
}

Columns price_columns(const Bars& bars, const std::vector<Regime>& regimes,
                      const MarketOptions& options) {
  Columns columns(bars.size());
  Volatility volatility;
  Average usual = Average::exponential(32);  // of the bars that traded
  for (std::size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    const double before = i > 0 ? bars[i - 1].close : bar.open;
    const double elapsed_s = i > 0 ? seconds_between(bars[i - 1], bar) : 0;
    const double volume = volume_of(bar, options);
    if (volume > 0) usual.update(volume);
    const bool has_volume = usual.value() > 0;
    columns[i] = {.time_ns = bar.time_ns,
                  .years = elapsed_s / (3600 * kHoursPerYear),
                  .open = (bar.open - before) / before,
                  .high = (bar.high - before) / before,
                  .low = (bar.low - before) / before,
                  .close = (bar.close - before) / before,
                  .volume = has_volume ? volume : kInfinity,
                  .price = bar.close,
                  .volatility = volatility.update(std::log(bar.close / before)),
                  .typical_volume = has_volume ? usual.value() : kInfinity,
                  .regime = regimes[i]};
  }
  return columns;
}

// Empty where no column is named.
Result<std::span<const double>> find_column(const BarColumns& extra, std::string_view key,
                                            const std::string& name) {
  if (name.empty()) return std::span<const double>();
  const auto found = std::ranges::find(extra, name, &BarColumn::name);
  if (found == extra.end()) {
    return error(ErrorKind::kConfiguration, key, " names the column '", name,
                 "', but the bars came without it; give data that has it, or leave the key out");
  }
  if (std::ranges::all_of(found->values, [](double value) { return std::isnan(value); })) {
    return error(ErrorKind::kData, "the column '", name, "' holds no number; name another in ",
                 key);
  }
  return std::span<const double>(found->values);
}

// As a share of the price.
double spread_share(double spread, SpreadUnit unit, double price, double tick) {
  if (unit == SpreadUnit::kBps) return spread * kBasisPoint;
  return spread * (unit == SpreadUnit::kTicks ? tick : 1) / price;
}

// A gap in the column keeps its last value. Before its first, the fixed spread holds.
Status add_spreads(Columns& columns, const BarColumns& extra, const CostOptions& costs,
                   double tick) {
  ML_ASSIGN_OR_RETURN(const auto quoted,
                      find_column(extra, "costs.spread_column", costs.spread_column));
  if (tick == 0 &&
      (costs.spread_ticks || (!quoted.empty() && costs.spread_column_unit == SpreadUnit::kTicks))) {
    return error(ErrorKind::kConfiguration,
                 "the spread is in ticks, but the tick is 0; set instrument.tick");
  }
  double spread = costs.spread_ticks.value_or(costs.spread_bps);
  SpreadUnit unit = costs.spread_ticks ? SpreadUnit::kTicks : SpreadUnit::kBps;
  const char* key = "costs.spread_ticks";
  for (std::size_t i = 0; i < columns.size(); ++i) {
    MarketBar<double>& bar = columns[i];
    if (!quoted.empty() && !std::isnan(quoted[i])) {
      spread = quoted[i];
      unit = costs.spread_column_unit;
      key = "costs.spread_column_unit";
    }
    const double share = spread_share(spread, unit, bar.price, tick);
    if (share < 0 || share > kMostSpread) {
      return error(ErrorKind::kData, "the bar at ", format_time(bar.time_ns), ": a spread of ",
                   spread, " is ", 100 * share, "% of the price, and must be from 0 to ",
                   100 * kMostSpread, "%; check ", key, " and instrument.tick");
    }
    bar.half_spread = share / 2;
  }
  return ok();
}

Status add_funding(Columns& columns, const BarColumns& extra, const CarryOptions& carry) {
  ML_ASSIGN_OR_RETURN(const auto rates,
                      find_column(extra, "carry.funding_column", carry.funding_column));
  if (carry.funding_hours && rates.empty()) {
    return error(ErrorKind::kConfiguration,
                 "carry.funding_hours needs rates; name their column in carry.funding_column");
  }
  double in_force = 0;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    MarketBar<double>& bar = columns[i];
    if (carry.funding_hours)
      bar.funding = in_force * bar.years * kHoursPerYear / *carry.funding_hours;
    if (std::isnan(rates[i])) continue;
    if (std::abs(rates[i]) > kMostFunding) {
      return error(ErrorKind::kData, "the bar at ", format_time(bar.time_ns),
                   ": a funding rate of ", rates[i], " is beyond ", kMostFunding,
                   "; carry.funding_column takes shares, such as 0.0001 for 0.01%");
    }
    in_force = rates[i];
    if (!carry.funding_hours) bar.funding = rates[i];
  }
  return ok();
}

Status add_sessions(Columns& columns, const SessionOptions& session, double interval_s) {
  ML_ASSIGN_OR_RETURN(Calendar calendar, Calendar::create(session));
  if (interval_s == 0 && !session.open.empty()) {
    return error(ErrorKind::kData,
                 "trading hours need the length of a bar; give the fit an interval_s");
  }
  if ((session.flat_at_close || session.flat_at_weekend) && holds_whole_sessions(interval_s)) {
    return error(ErrorKind::kConfiguration,
                 "session.flat_at_close and session.flat_at_weekend need bars shorter than a day, "
                 "and these are ",
                 interval_s, " s apart; set both to false");
  }
  for (MarketBar<double>& bar : columns) bar.session = calendar.update(bar.time_ns, interval_s);
  return ok();
}

}  // namespace

Result<Columns> make_columns(const Bars& bars, const BarColumns& extra,
                             const std::vector<Regime>& regimes, const MarketOptions& options,
                             const MarketFit& fit) {
  Columns columns = price_columns(bars, regimes, options);
  ML_RETURN_IF_ERROR(
      add_spreads(columns, extra, options.costs, options.instrument.tick.value_or(fit.tick)));
  ML_RETURN_IF_ERROR(add_funding(columns, extra, options.carry));
  ML_RETURN_IF_ERROR(add_sessions(columns, options.session, fit.interval_s));
  return columns;
}

}  // namespace ml
