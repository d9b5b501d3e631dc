#pragma once

#include <cmath>
#include <span>

#include <ml/base/market/data/spans.hpp>

// What bars show of the prices at which one could really have traded.
namespace ml {

// Whether a price that is this multiple of the last close only repeats it, as the bars stand or as
// they traded. `readjusted` is its adjustment over that of the last close.
inline bool repeats_close(double multiple, double readjusted) {
  constexpr double kRounding = 1e-6;
  return std::abs(multiple - 1) <= kRounding || std::abs((multiple / readjusted) - 1) <= kRounding;
}

struct PriceQuality {
  double repeated_opens = 0;    // the share of them that repeat the last close
  bool copied_opens = false;    // they all do, but for rounding or noise
  bool computed_opens = false;  // they follow from earlier bars, and so does the move after them

  // Of one close's return with the next, where prices are stale or averaged. Else 0.
  double smoothing = 0;
  bool has_lasting_errors = false;  // moves that are undone a fixed few bars later
  int stale_bars = 0;               // after the next one, whose closes are not yet new either

  double spread = 0;  // a share of the price, or 0 where none shows clearly

  // Whether later prices follow from earlier ones by how they were made.
  bool is_predictable() const { return computed_opens || smoothing > 0 || has_lasting_errors; }
  bool has_new_opens() const { return !copied_opens && !is_predictable(); }

  // Takes on the flaws of `other`, but for its spread and its repeated opens.
  void add_flaws(const PriceQuality& other);
};

// Of `span`. The bars before it add evidence, since a short span shows little by itself. `extra` is
// searched for kAdjustmentColumn.
PriceQuality examine_prices(const Bars& bars, const BarColumns& extra, Span span);

// False for closes alone.
bool has_ranges(std::span<const Bar> bars);

}  // namespace ml
