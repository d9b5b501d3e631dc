#include <ml/base/market/detail/column_stream.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/detail/state_archive.hpp>

#include "base/finite.hpp"

namespace ml {
namespace {

constexpr double kHoursPerYear = 365 * 24;

// Within these, a position's size and value fit in fp32.
constexpr double kMinPrice = 1e-12;
constexpr double kMaxPrice = 1e15;

// Beyond these a number is surely in another unit than the options say.
constexpr double kMaxSpread = 0.5;
constexpr double kMaxFunding = 0.1;

// A jump is a move of twice the volatility. A run of them raises that, so this much is always one.
constexpr double kSureJump = 0.03;
constexpr int kRangeMemoryBars = 64;

Status bad_bar(const Bar& bar, const auto&... why) {
  return error(ErrorKind::kData, "the bar at ", format_time(bar.time_ns), ": ", why...);
}

Status check_session(const SessionOptions& session, double interval_s) {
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
  return ok();
}

}  // namespace

Status check_bar(const Bar& bar) {
  if (const auto why = why_impossible(bar)) return bad_bar(bar, *why);
  if (bar.low >= kMinPrice && bar.high <= kMaxPrice) return ok();
  return bad_bar(bar, "prices must be from ", kMinPrice, " to ", kMaxPrice, "; rescale them");
}

QuoteColumns::QuoteColumns(const BarColumns& extra, const MarketOptions& options)
    : spreads_(values_of(extra, options.costs.states_spread() ? options.costs.spread_column
                                                              : kQuotedSpreadColumn)),
      funding_(values_of(extra, options.carry.funding_column)),
      funding_within_(values_of(extra, kPaidWithinColumn)),
      adjustments_(values_of(extra, kAdjustmentColumn)) {}

Quotes QuoteColumns::at(std::size_t bar) const {
  Quotes quotes;
  if (!spreads_.empty()) quotes.spread = spreads_[bar];
  if (!funding_.empty()) quotes.funding = funding_[bar];
  if (!funding_within_.empty()) quotes.funding_within = funding_within_[bar];
  if (!adjustments_.empty()) quotes.adjustment = adjustments_[bar];
  return quotes;
}

Result<ColumnStream> ColumnStream::create(const MarketOptions& options, const MarketFit& fit) {
  const CostOptions& costs = options.costs;
  const double tick = options.instrument.tick.value_or(fit.tick);
  if (tick == 0 && (costs.spread_ticks || (!costs.spread_column.empty() &&
                                           costs.spread_column_unit == SpreadUnit::kTicks))) {
    return error(ErrorKind::kConfiguration,
                 "the spread is in ticks, but the tick is 0; set instrument.tick");
  }
  if (options.carry.funding_hours && options.carry.funding_column.empty()) {
    return error(ErrorKind::kConfiguration,
                 "carry.funding_hours needs rates; name their column in carry.funding_column");
  }
  ML_ASSIGN_OR_RETURN(const Calendar calendar, Calendar::create(options.session));
  ML_RETURN_IF_ERROR(check_session(options.session, fit.interval_s));

  ColumnStream stream(calendar);
  stream.volume_unit_ = options.volume_unit;
  stream.multiplier_ = options.instrument.multiplier;
  stream.tick_ = tick;
  stream.interval_s_ = fit.interval_s;
  stream.fixed_spread_ = costs.spread_ticks.value_or(costs.spread_bps.value_or(kAssumedSpreadBps));
  if (!costs.spread_ticks && !costs.spread_bps) stream.shown_spread_ = fit.spread;
  stream.fixed_unit_ = costs.spread_ticks ? SpreadUnit::kTicks : SpreadUnit::kBps;
  if (!costs.spread_column.empty()) stream.quoted_unit_ = costs.spread_column_unit;
  stream.funding_hours_ = options.carry.funding_hours;
  stream.has_spreads_ = costs.states_spread() ? !costs.spread_column.empty() : fit.has_quotes;
  stream.has_funding_ = !options.carry.funding_column.empty();
  stream.in_force_.funding = 0;
  return stream;
}

// In the units of the position.
double ColumnStream::volume_of(const Bar& bar) const {
  switch (volume_unit_) {
    case VolumeUnit::kBase:
      return bar.volume / multiplier_;
    case VolumeUnit::kQuote:
      return bar.volume / (bar.close * multiplier_);
    case VolumeUnit::kTicks:
      return 0;
    default:
      return bar.volume;
  }
}

// Before the first quote the fixed spread holds.
Result<double> ColumnStream::half_spread(const Bar& bar, const Quotes& quotes) const {
  const bool is_quoted = !std::isnan(quotes.spread);
  const double spread = is_quoted ? quotes.spread : fixed_spread_;
  const double traded = bar.close / quotes.adjustment;
  const SpreadUnit unit = is_quoted ? quoted_unit_ : fixed_unit_;
  const double step = unit == SpreadUnit::kTicks ? tick_ : 1;
  const double share = unit == SpreadUnit::kBps ? spread * kBasisPoint : spread * step / traded;
  if (!is_quoted && shown_spread_) {
    return std::min(std::max({share, tick_ / traded, *shown_spread_}), kMaxSpread) / 2;
  }
  if (share >= 0 && share <= kMaxSpread) return share / 2;
  return bad_bar(bar, "a spread of ", spread, " is ", 100 * share,
                 "% of the price, and must be from 0 to ", 100 * kMaxSpread, "%; check ",
                 is_quoted ? "costs.spread_column_unit" : "costs.spread_ticks",
                 " and instrument.tick");
}

// A lock lasts for as long as the price stays where the jump took it.
Liquidity ColumnStream::liquidity_of(const MarketBar<double>& bar) {
  const bool has_range = bar.high > bar.low;
  if (has_range) range_memory_ = kRangeMemoryBars;
  if (has_range || bar.close != 0) {
    const double bounce = (2 * bar.half_spread) + (tick_ * bar.adjustment / bar.price);
    const bool jumped =
        std::abs(bar.close) > std::max(std::min(2 * bar.volatility, kSureJump), bounce);
    const Liquidity side = bar.close > 0 ? Liquidity::kLockedUp : Liquidity::kLockedDown;
    lock_ = jumped ? side : Liquidity::kNormal;
    range_memory_ = std::max(range_memory_ - 1, 0);
  }
  if (range_memory_ == 0) return Liquidity::kCloseOnly;
  return has_range ? Liquidity::kNormal : lock_;
}

Result<MarketBar<double>> ColumnStream::update(const Bar& bar, Quotes quotes) {
  // A gap keeps the last spread.
  if (!has_spreads_ || std::isnan(quotes.spread)) quotes.spread = in_force_.spread;
  if (!has_funding_) quotes.funding = NAN;
  if (!(quotes.adjustment > 0) || !std::isfinite(quotes.adjustment + quotes.funding_within)) {
    return bad_bar(bar, "its adjustment must be above 0, and that and its payments finite");
  }
  ML_ASSIGN_OR_RETURN(const double half, half_spread(bar, quotes));
  if (std::abs(quotes.funding) > kMaxFunding) {
    return bad_bar(bar, "a funding rate of ", quotes.funding, " is beyond ", kMaxFunding,
                   "; carry.funding_column takes shares, such as 0.0001 for 0.01%");
  }

  const bool is_first = last_.close == 0;
  const double before = is_first ? bar.open : last_.close;
  const double years = is_first ? 0 : seconds_between(last_, bar) / (3600 * kHoursPerYear);
  const bool pays = !std::isnan(quotes.funding) && !funding_hours_;
  const double within = pays ? quotes.funding_within : 0;
  const double paid = pays ? quotes.funding - within : 0;
  const double volume = volume_of(bar);
  if (volume > 0) usual_volume_.update(volume);
  const bool has_volume = usual_volume_.value() > 0;
  MarketBar<double> columns{
      .time_ns = bar.time_ns,
      .years = years,
      .funding =
          funding_hours_ ? in_force_.funding * years * kHoursPerYear / *funding_hours_ : paid,
      .funding_within = within,
      .open = (bar.open - before) / before,
      .high = (bar.high - before) / before,
      .low = (bar.low - before) / before,
      .close = (bar.close - before) / before,
      .volume = has_volume ? volume : kInfinity,
      .price = bar.close,
      .volatility = volatility_.update(std::log(bar.close / before)),
      .half_spread = half,
      .typical_volume = has_volume ? usual_volume_.value() : kInfinity,
      .adjustment = quotes.adjustment,
      .session = calendar_.update(bar.time_ns, interval_s_)};
  columns.liquidity = liquidity_of(columns);
  last_ = bar;
  in_force_.spread = quotes.spread;
  if (!std::isnan(quotes.funding)) in_force_.funding = quotes.funding;
  return columns;
}

bool ColumnStream::next_bar_closes() const {
  const std::int64_t next_ns = last_.time_ns + std::llround(interval_s_ * kNanosPerSecond);
  return Calendar(calendar_).update(next_ns, interval_s_).closing != Closing::kNone;
}

void ColumnStream::serialize(StateArchive& archive) {
  archive(calendar_, volatility_, usual_volume_, last_.time_ns, last_.close, in_force_.spread,
          in_force_.funding);
}

}  // namespace ml
