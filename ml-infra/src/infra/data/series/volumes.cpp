// What the rest of a file shows its volumes to be.
#include <array>
#include <utility>

#include "infra/data/cells/messages.hpp"
#include "infra/data/series/cleaning.hpp"

namespace ml::data {
namespace {

// Whether `quote` is `base` units at a price inside the bar, give or take rounding.
bool is_turnover(double base, double quote, const Bar& bar) {
  return base > 0 && quote >= 0.95 * base * bar.low && quote <= 1.05 * base * bar.high;
}

std::size_t count_where(const Bars& bars, const auto& holds) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < bars.size(); ++at) count += holds(at) ? 1 : 0;
  return count;
}

}  // namespace

bool reconcile_volumes(Records& records, Findings& findings) {
  const Records::Values quotes = std::exchange(records.quote_volumes, {});
  if (quotes.empty()) return false;
  Bars& bars = records.bars;
  const auto is_straight = [&](std::size_t at) {
    return is_turnover(bars[at].volume, quotes[at], bars[at]);
  };
  const auto is_swapped = [&](std::size_t at) {
    return !is_straight(at) && is_turnover(quotes[at], bars[at].volume, bars[at]);
  };
  const std::size_t traded = count_where(bars, [&](std::size_t at) { return bars[at].volume > 0; });
  const std::size_t fitting =
      count_where(bars, [&](std::size_t at) { return is_straight(at) || is_swapped(at); });

  // The units in a lot, and the money that the turnover counts in. China's has thousands.
  constexpr auto kLots =
      std::to_array<std::pair<double, double>>({{100, 1}, {1000, 1}, {100, 1000}});
  for (const std::pair<double, double>& lot : kLots) {
    if (fitting == traded && is_straight(0)) break;
    const std::size_t in_lots = count_where(bars, [&](std::size_t at) {
      return is_turnover(lot.first * bars[at].volume, lot.second * quotes[at], bars[at]);
    });
    if (in_lots < fitting || 2 * in_lots <= traded) continue;
    for (Bar& bar : bars) bar.volume *= lot.first;
    findings.warn("the turnover shows that the volume is in lots of ", lot.first,
                  ", so it was multiplied by that");
    return true;
  }
  for (std::size_t at = 0; at < bars.size() && 2 * fitting > traded; ++at) {
    if (!is_swapped(at)) continue;
    bars[at].volume = quotes[at];
    findings.swapped.add(records.places[at]);
  }
  return false;
}

void drop_stray_volumes(Bars& bars, Findings& findings) {
  constexpr std::int64_t kOneIn = 20;
  std::int64_t moved = 0;
  std::int64_t with_volume = 0;
  for (std::size_t at = 0; at < bars.size() && kOneIn * with_volume < std::ssize(bars); ++at) {
    const Bar& bar = bars[at];
    if (bar.high > bar.low || (at > 0 && bar.close != bars[at - 1].close)) ++moved;
    if (bar.volume > 0) ++with_volume;
  }
  if (with_volume == 0 || kOneIn * with_volume >= moved) return;
  for (Bar& bar : bars) bar.volume = 0;
  findings.warn("only ", counted(with_volume, "bar"), " of ", bars.size(),
                " had a volume, so the file is taken to have none");
}

}  // namespace ml::data
