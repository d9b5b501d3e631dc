#include "infra/evaluation/look.hpp"

#include <algorithm>
#include <cmath>

namespace ml {
namespace {

constexpr std::int64_t kProbes = 64;

// The last that starts at this time or before. The first must.
const Bar& bar_at(std::span<const Bar> bars, std::int64_t time_ns) {
  return *std::prev(std::ranges::upper_bound(bars, time_ns, {}, &Bar::time_ns));
}

// The last moment of the longest period that ends after `after_ns` and before `time_ns`, or else
// that time itself. Bars of any length that divides the period have the same close there.
std::int64_t roundest_time(std::int64_t after_ns, std::int64_t time_ns) {
  constexpr std::int64_t kMondayNs = 4 * kNanosPerDay;
  for (const std::int64_t minutes : {7 * 1440, 1440, 240, 60, 15, 5, 1}) {
    const std::int64_t period = minutes * 60 * kNanosPerSecond;
    const std::int64_t end = time_ns - ((((time_ns - kMondayNs) % period) + period) % period) - 1;
    if (end > after_ns) return end;
  }
  return time_ns;
}

double upper_median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Medians pass over the few returns that an adjustment changes. Few returns agree by chance more
// easily, and so must agree more closely.
bool move_alike(std::vector<double> returns, std::vector<double> differences) {
  if (returns.size() < 2) return false;
  const double tolerance = std::min(static_cast<double>(returns.size()) / 50, 0.4);
  const double usual = upper_median(returns);
  for (double& value : returns) value = std::abs(value - usual);
  return upper_median(std::move(differences)) < tolerance * upper_median(std::move(returns));
}

// Of the probes that leave at least `min_age_ns` of their bar behind them.
bool agree(const Look& look, std::span<const Bar> bars, std::int64_t min_age_ns) {
  int surplus = 0;  // of closes that are the same over those that differ
  std::vector<double> returns;
  std::vector<double> differences;
  const Bar* last_bar = nullptr;
  double last_close = 0;
  for (const auto& [time_ns, close] : look.probes) {
    if (time_ns < bars.front().time_ns || time_ns > bars.back().time_ns) continue;
    const Bar& bar = bar_at(bars, time_ns);
    if (&bar == last_bar || time_ns - bar.time_ns < min_age_ns) continue;
    surplus += bar.close == close ? 1 : -1;
    if (last_bar != nullptr) {
      returns.push_back(std::log(bar.close / last_bar->close));
      differences.push_back(std::abs(returns.back() - std::log(close / last_close)));
    }
    last_bar = &bar;
    last_close = close;
  }
  return surplus > 0 || move_alike(std::move(returns), std::move(differences));
}

}  // namespace

Look Look::at(std::span<const Bar> bars, LookId id) {
  Look look{.id = std::move(id)};
  const std::int64_t count = std::min(kProbes, std::ssize(bars));
  std::int64_t last_ns = 0;
  for (std::int64_t probe = 0; probe < count; ++probe) {
    const std::int64_t own_ns =
        bars[probe * (std::ssize(bars) - 1) / std::max<std::int64_t>(count - 1, 1)].time_ns;
    const bool is_inner = probe > 0 && probe + 1 < count;
    const std::int64_t time_ns = is_inner ? roundest_time(last_ns, own_ns) : own_ns;
    look.probes.emplace_back(time_ns, bar_at(bars, time_ns).close);
    last_ns = own_ns;
  }
  return look;
}

// Where these bars are the longer, only the probes at their ends can agree.
bool Look::saw(std::span<const Bar> bars, double interval_s) const {
  return probes.empty() || agree(*this, bars, 0) ||
         agree(*this, bars, std::llround(0.99 * interval_s * kNanosPerSecond));
}

}  // namespace ml
