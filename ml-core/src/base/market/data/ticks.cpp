#include "base/market/data/ticks.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "base/finite.hpp"

namespace ml {
namespace {

void visit_steps(const Bars& bars, std::span<const double> adjustments, Span span,
                 const auto& visit) {
  double last_close = 0;
  for (std::int64_t index = span.begin; index < span.end; ++index) {
    const Bar& bar = bars[index];
    const double adjustment = adjustments.empty() ? 1 : adjustments[index];
    const double gap = index == span.begin ? 0 : bar.open - (last_close * adjustment);
    for (const double step : {gap, bar.close - bar.open, bar.high - std::max(bar.open, bar.close),
                              std::min(bar.open, bar.close) - bar.low}) {
      if (std::abs(step) > 1e-9 * bar.close) visit(std::abs(step) / adjustment);
    }
    last_close = bar.close / adjustment;
  }
}

std::optional<double> common_step(std::vector<double> steps) {
  constexpr std::size_t kMinSteps = 20;
  if (steps.size() < kMinSteps) return std::nullopt;
  std::ranges::sort(steps);
  for (const std::size_t part : {10, 30, 100}) {
    const double tick = steps[steps.size() / part];
    const auto multiples = std::ranges::count_if(
        steps, [tick](double step) { return std::abs(std::remainder(step, tick)) < 0.02 * tick; });
    if (5 * multiples >= 4 * std::ssize(steps)) return tick;
  }
  return std::nullopt;
}

// The least distance between neighbouring prices that is more than rounding. 0 if there is none.
double smallest_step(const Bars& bars, std::span<const double> adjustments, Span span) {
  double tick = kInfinity;
  visit_steps(bars, adjustments, span, [&](double step) { tick = std::min(tick, step); });
  if (tick == kInfinity) return 0;
  const double scale = std::pow(10, 5 - std::floor(std::log10(tick)));  // keeps six digits
  return std::round(tick * scale) / scale;
}

// Many files have been through fp32, which must still be far finer than the tick.
bool lie_on_grid(std::span<const double> prices, double tick) {
  const auto on_grid = std::ranges::count_if(prices, [tick](double price) {
    return std::abs(std::remainder(price, tick)) <= std::min(1e-7 * price, tick / 10);
  });
  return 100 * on_grid >= 95 * std::ssize(prices);
}

}  // namespace

double infer_tick(const Bars& bars, std::span<const double> adjustments, Span span) {
  constexpr std::int64_t kLatestBars = 2000;
  constexpr std::size_t kMinPrices = 20;  // that differ; fewer lie on a coarse grid by chance
  const double smallest = smallest_step(bars, adjustments, span);
  std::vector<double> prices;
  for (std::int64_t index = std::max(span.begin, span.end - kLatestBars); index < span.end;
       ++index) {
    const Bar& bar = bars[index];
    for (const double price : {bar.open, bar.high, bar.low, bar.close}) {
      prices.push_back(adjustments.empty() ? price : price / adjustments[index]);
    }
  }
  if (std::set(prices.begin(), prices.end()).size() < kMinPrices) return smallest;
  for (auto power = static_cast<int>(std::log10(prices.back())); std::pow(10, power + 1) > smallest;
       --power) {
    for (const double digits : {7.8125, 6.25, 5.0, 3.125, 2.5, 2.0, 1.5625, 1.25, 1.0}) {
      const double tick = power < 0 ? digits / std::pow(10, -power) : digits * std::pow(10, power);
      if (tick >= 0.9 * smallest && lie_on_grid(prices, tick)) return tick;
    }
  }
  return smallest;
}

std::vector<double> local_ticks(const Bars& bars, std::span<const double> adjustments, Span span) {
  constexpr std::int64_t kBlockBars = 256;
  const double smallest = smallest_step(bars, adjustments, {0, span.end});
  const std::int64_t blocks = std::max<std::int64_t>(span.size() / kBlockBars, 1);
  std::vector<double> ticks;
  for (std::int64_t block = 0; block < blocks; ++block) {
    const Span part{span.begin + (span.size() * block / blocks),
                    span.begin + (span.size() * (block + 1) / blocks)};
    std::vector<double> steps;
    visit_steps(bars, adjustments, part, [&](double step) { steps.push_back(step); });
    ticks.insert(ticks.end(), part.size(), common_step(std::move(steps)).value_or(smallest));
  }
  return ticks;
}

}  // namespace ml
