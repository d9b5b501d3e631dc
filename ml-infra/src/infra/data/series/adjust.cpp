// Back-adjustment for dividends, splits and rolls.
#include <cmath>

#include "infra/data/cells/messages.hpp"
#include "infra/data/series/cleaning.hpp"

namespace ml::data {
namespace {

void scale_prices(Bars& bars, std::size_t at, double factor, Records::Values& factors) {
  if (factor == 1) return;
  Bar& bar = bars[at];
  for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close}) *price *= factor;
  factors.resize(bars.size(), 1);
  factors[at] *= factor;
}

void apply_adjusted_closes(Records& records, Records::Values& factors, Findings& findings) {
  const Records::Values& closes = records.adjusted_closes;
  const auto first = std::ranges::find_if(closes, [](double close) { return close > 0; });
  if (first == closes.end()) return;
  double factor = *first / records.bars[first - closes.begin()].close;
  std::int64_t changed = 0;
  for (std::size_t at = 0; at < closes.size(); ++at) {
    Bar& bar = records.bars[at];
    if (closes[at] > 0) factor = closes[at] / bar.close;
    if (factor == 1) continue;
    scale_prices(records.bars, at, factor, factors);
    bar.volume /= factor;
    ++changed;
  }
  if (changed > 0) {
    findings.decide("adjusted", concat(counted(changed, "bar"), " scaled to the adjusted close"));
  }
}

// Many files name a split that their prices have been adjusted for, and some give its ratio the
// other way up. So the prices say which it is.
void remove_splits(Records& records, Records::Values& factors, Findings& findings) {
  constexpr double kSmallStep = 0.15;
  constexpr double kLargeStep = 0.35;
  double factor = 1;
  std::int64_t splits = 0;
  for (std::size_t at = records.splits.size(); at-- > 1;) {
    const double jump = std::log(records.bars[at].open / (factor * records.bars[at - 1].close));
    const double stated = -std::log(records.splits[at]);
    const double step = std::abs(stated) > kLargeStep ? std::copysign(stated, jump) : stated;
    // A small ratio is easily matched by an ordinary night.
    if (std::abs(jump - step) < std::abs(step) / (std::abs(step) > kSmallStep ? 2 : 4)) {
      factor *= std::exp(step);
      ++splits;
    }
    scale_prices(records.bars, at - 1, factor, factors);
    records.bars[at - 1].volume /= factor;
  }
  if (splits > 0)
    findings.decide("adjusted", concat("earlier prices scaled for ", counted(splits, "split")));
}

void remove_rolls(Records& records, Records::Values& factors, Findings& findings) {
  const Records::Values& contracts = records.contracts;
  if (contracts.empty()) return;
  double factor = 1;
  std::int64_t rolls = 0;
  for (std::size_t at = contracts.size() - 1; at-- > 0;) {
    if (std::abs(contracts[at + 1] - contracts[at]) > 0) {
      factor = records.bars[at + 1].open / records.bars[at].close;
      ++rolls;
    }
    scale_prices(records.bars, at, factor, factors);
  }
  if (rolls > 0) {
    findings.warn("earlier prices were scaled to take out the jump at ", counted(rolls, "roll"),
                  " from one contract to another");
  }
}

}  // namespace

Records::Values adjust_prices(Records& records, Findings& findings) {
  Records::Values factors;
  apply_adjusted_closes(records, factors, findings);
  remove_splits(records, factors, findings);
  remove_rolls(records, factors, findings);
  return factors;
}

}  // namespace ml::data
