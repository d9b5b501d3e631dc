// Prices that are wrong by a power of ten.
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include <ml/base/status.hpp>

#include "infra/data/series/cleaning.hpp"

namespace ml::data {
namespace {

constexpr std::size_t kNeighbours = 5;  // on each side
constexpr double kMinFactor = 5;        // that is looked at
constexpr double kLargeMove = 0.1;      // in decades; beside two nothing can be told

// How far a ratio is from a power of ten, in decades.
double off_power_of_ten(double ratio) { return std::abs(std::remainder(std::log10(ratio), 1.0)); }

// A penny stock really goes from 0.0001 to 0.001.
bool is_power_of_ten(double price) { return off_power_of_ten(price) < 1e-6; }

struct Neighbourhood {
  bool is_calm = true;
  double largest_volume = 0;

  Neighbourhood(const Bars& bars, std::size_t at) {
    int volatile_bars = 0;
    for (std::size_t other = at - std::min(at, kNeighbours);
         other <= std::min(at + kNeighbours, bars.size() - 1); ++other) {
      if (other == at) continue;
      const Bar& bar = bars[other];
      const double before = other > 0 && other != at + 1 ? bars[other - 1].close : bar.close;
      if (std::max(off_power_of_ten(bar.high / bar.low), off_power_of_ten(bar.close / before)) >
          kLargeMove)
        ++volatile_bars;
      largest_volume = std::max(largest_volume, bar.volume);
    }
    is_calm = volatile_bars < 2;
  }

  // The power of ten by which `price` is out from `usual`, or 0. A market does sometimes move
  // tenfold, so that has to fit closely.
  int shift(double price, double usual) const {
    const auto power = static_cast<int>(std::lround(std::log10(price / usual)));
    const double tolerance = std::abs(power) == 1 ? 0.02 : 0.15;
    const bool fits = is_calm && off_power_of_ten(price / usual) <= tolerance;
    return fits && !(is_power_of_ten(price) && is_power_of_ten(usual)) ? power : 0;
  }
};

std::string out_by(int power) {
  return concat(" is ", std::pow(10, std::abs(power)), " times too ", power > 0 ? "high" : "low",
                " (if that is real, set data.check_moves=false)");
}

// Where only some prices of a bar are out. A real spike comes with a burst of volume.
std::optional<std::string> why_misscaled(const Bars& bars, std::size_t at) {
  const Bar& bar = bars[at];
  if (bar.high < kMinFactor * bar.low || bars.size() == 1) return std::nullopt;
  const Neighbourhood around(bars, at);
  if (bar.volume > 4 * around.largest_volume) return std::nullopt;
  const double usual = at > 0 ? bars[at - 1].close : bars[1].open;
  // A tenfold fall that lasts is a crash.
  const bool lasts =
      at + 1 < bars.size() && std::abs(std::log(bars[at + 1].open / usual)) > std::log(kMinFactor);
  for (const auto& [name, price] : {std::pair("low ", bar.low), std::pair("high ", bar.high)}) {
    const int power = around.shift(price, usual);
    if (std::abs(power) > (lasts ? 1 : 0)) return concat(name, price, out_by(power));
  }
  return std::nullopt;
}

// Bars in one unit.
struct Segment {
  std::size_t begin = 0;
  std::size_t end = 0;
  int power = 0;  // of its unit, against the first's
};

// A step that lasts may be a crash, a split or a new currency, and is only warned of, unless it is
// that between pounds and pence. A tenfold one has to be undone soon.
std::vector<Segment> segments_of(const Bars& bars) {
  std::vector<std::pair<std::size_t, int>> steps;
  for (std::size_t at = 1; at < bars.size(); ++at) {
    const double open = bars[at].open;
    const double before = bars[at - 1].close;
    if (open < kMinFactor * before && before < kMinFactor * open) continue;
    if (const int power = Neighbourhood(bars, at).shift(open, before))
      steps.emplace_back(at, power);
  }
  const auto undoes = [&](std::size_t next) {
    return next > 0 && next < steps.size() && steps[next].second == -steps[next - 1].second &&
           (std::abs(steps[next].second) > 1 ||
            steps[next].first - steps[next - 1].first <= kNeighbours);
  };
  std::vector<Segment> segments = {{0, bars.size(), 0}};
  const auto add = [&](std::size_t step) {
    segments.back().end = steps[step].first;
    segments.push_back(
        {steps[step].first, bars.size(), segments.back().power + steps[step].second});
  };
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (undoes(step + 1)) {
      add(step);
      add(++step);
    } else if (std::abs(steps[step].second) == 2) {
      add(step);
    }
  }
  return segments;
}

void drop_misscaled(Records& records, Findings& findings) {
  std::vector<bool> kept(records.size());
  for (std::size_t at = 0; at < records.size(); ++at) {
    const std::optional<std::string> why = why_misscaled(records.bars, at);
    if (why) findings.bad.add(records.places[at], *why);
    kept[at] = !why;
  }
  records.keep(kept);
}

}  // namespace

void check_moves(Records& records, Findings& findings) {
  // Nearly every file is done with in one pass.
  const auto is_far = [](const Bar& before, const Bar& bar) {
    return std::max(before.high, bar.high) >= kMinFactor * std::min(before.low, bar.low);
  };
  if (std::ranges::adjacent_find(records.bars, is_far) == records.bars.end()) return;

  drop_misscaled(records, findings);
  const std::vector<Segment> segments = segments_of(records.bars);
  if (segments.size() == 1) return;
  std::map<int, std::size_t> counts;
  for (const Segment& segment : segments) counts[segment.power] += segment.end - segment.begin;
  const int usual =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;

  std::vector<bool> kept(records.size(), true);
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const int power = segments[index].power - usual;
    const bool is_enclosed = index > 0 && index + 1 < segments.size() &&
                             segments[index - 1].power == usual &&
                             segments[index + 1].power == usual;
    for (std::size_t at = segments[index].begin; power != 0 && at < segments[index].end; ++at) {
      Bar& bar = records.bars[at];
      kept[at] = is_enclosed;
      if (!is_enclosed) {
        findings.bad.add(records.places[at],
                         concat("beside most other rows, the price ", bar.close, out_by(power)));
        continue;
      }
      for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close})
        *price /= std::pow(10, power);
      findings.rescaled.add(records.places[at]);
    }
  }
  records.keep(kept);
}

}  // namespace ml::data
