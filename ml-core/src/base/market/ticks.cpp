#include "base/market/ticks.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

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

}  // namespace

double smallest_step(const Bars& bars, std::span<const double> adjustments, Span span) {
  double tick = kInfinity;
  visit_steps(bars, adjustments, span, [&](double step) { tick = std::min(tick, step); });
  if (tick == kInfinity) return 0;
  const double scale = std::pow(10, 5 - std::floor(std::log10(tick)));  // keeps six digits
  return std::round(tick * scale) / scale;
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
