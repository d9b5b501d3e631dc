#pragma once

#include <cstdint>

#include <ml/base/market/data/regime.hpp>

namespace ml {

// Whether a bar must end without a position.
enum class Closing : std::uint8_t {
  kNone,
  kDue,
  kOverdue,  // the bar that should have is missing from the data
};

// Where a bar lies in the trading hours.
struct SessionFlags {
  bool starts_day : 1 = false;
  bool is_open : 1 = true;
  bool takes_orders : 1 = true;  // it is open, and no break has passed since the bar before
  Closing closing = Closing::kNone;

  bool operator==(const SessionFlags&) const = default;
};

// Which orders a bar can fill.
enum class Liquidity : std::uint8_t {
  kNormal,
  kCloseOnly,   // the data has no ranges, so only a market order can be judged
  kLockedUp,    // one price after a jump, as at an exchange's limit: nobody sells
  kLockedDown,  // nobody buys
};

// A bar as a step reads it. Whatever varies by bar is computed beforehand and kept here. Prices
// within the bar are ratios, so that fp32 holds them as precisely as a small return needs.
template <class Real>
struct alignas(16) MarketBar {
  std::int64_t time_ns = 0;

  // What a position that is brought into the bar is charged for.
  Real years = 0;    // since the bar before
  Real funding = 0;  // a share of its value, which a long pays

  // The same for the position that is held during it, where it was joined from shorter bars.
  Real funding_within = 0;

  // What the bar did: price / the close before - 1, and how much could be traded.
  Real open = 0;
  Real high = 0;
  Real low = 0;
  Real close = 0;
  Real volume = 0;  // infinite, like typical_volume, until the data has shown any volume

  // What is known at its close.
  Real price = 0;
  Real volatility = 0;   // of one bar's log return
  Real half_spread = 0;  // a share of the price
  Real typical_volume = 0;
  Real adjustment = 1;  // the price over the price as it traded
  SessionFlags session;
  Regime regime = Regime::kRanging;
  Liquidity liquidity = Liquidity::kNormal;

  template <class To>
  MarketBar<To> as() const {
    const auto to = [](Real value) { return static_cast<To>(value); };
    return {time_ns,        to(years),       to(funding),        to(funding_within), to(open),
            to(high),       to(low),         to(close),          to(volume),         to(price),
            to(volatility), to(half_spread), to(typical_volume), to(adjustment),     session,
            regime,         liquidity};
  }
};

static_assert(sizeof(MarketBar<float>) == 64, "a GPU reads a bar from two sectors of 32 bytes");

}  // namespace ml
