#pragma once

#include <span>

#include <ml/base/market/spans.hpp>

// What bars show of the prices at which one could really have traded.
namespace ml {

// A price that differs from the last close by no more than this share only repeats it.
inline constexpr double kSamePrice = 1e-6;

struct PriceQuality {
  double repeated_opens = 0;    // the share of them that repeat the last close
  bool computed_opens = false;  // they follow from earlier bars, and the close then undoes that

  // Of one close's return with the next, where prices are stale or averaged. Else 0.
  double smoothing = 0;
  int stale_bars = 0;  // after the next one, whose closes still take in what was already known

  double spread = 0;  // a share of the price, or 0 where none shows clearly

  bool has_new_opens() const { return !computed_opens && smoothing == 0; }
};

// Of `span`. The bars before it add evidence, since a short span shows little by itself.
PriceQuality examine_prices(const Bars& bars, Span span);

// False for closes alone.
bool has_ranges(std::span<const Bar> bars);

}  // namespace ml
