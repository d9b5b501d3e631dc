#include <ml/base/market/backtest/baselines.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include <ml/base/random.hpp>

namespace ml {
namespace {

// Measured from the last close, so that flat prices give exactly 0.
double mean_above_last_close(std::span<const Bar> history, std::size_t period) {
  const std::span<const Bar> window = history.last(std::min(period, history.size()));
  double sum = 0;
  for (const Bar& bar : window) sum += bar.close - window.back().close;
  return sum / static_cast<double>(window.size());
}

}  // namespace

Strategy stay_flat() {
  return [](const Situation& situation) { return situation.route(Exposure::kFlat); };
}

Strategy buy_and_hold() {
  return [](const Situation& situation) { return situation.route(Exposure::kLong); };
}

Strategy random_exposure(std::uint64_t seed) {
  return [random = Random(seed, Stream::kBaseline)](const Situation& situation) {
    const int lowest = static_cast<int>(situation.mask.lowest);
    const int choices = static_cast<int>(situation.mask.highest) - lowest + 1;
    return situation.route(
        static_cast<Exposure>(lowest + random.below(choices, situation.index, 0)));
  };
}

Strategy moving_average_rule() {
  return [](const Situation& situation) {
    const double lead =
        mean_above_last_close(situation.history, 10) - mean_above_last_close(situation.history, 50);
    if (lead == 0) return situation.route(Exposure::kFlat);
    return situation.route(lead > 0 ? Exposure::kLong : Exposure::kShort);
  };
}

std::vector<Baseline> baselines(std::uint64_t seed) {
  return {{"flat", stay_flat()},
          {"buy_and_hold", buy_and_hold()},
          {"random", random_exposure(seed)},
          {"moving_average", moving_average_rule()}};
}

Strategy twelve_month_momentum() {
  // `later` counts the bars that are a year old. It only moves on, unless the history is another.
  return [later = std::size_t{0}](const Situation& situation) mutable {
    const std::span<const Bar> history = situation.history;
    const std::int64_t year_ago_ns = situation.now.time_ns - (365 * kNanosPerDay);
    if (later >= history.size() || (later > 0 && history[later - 1].time_ns > year_ago_ns))
      later = 0;
    while (history[later].time_ns <= year_ago_ns) ++later;
    const double change = later == 0 ? 0 : situation.now.price - history[later - 1].close;
    return situation.route(change == 0 ? 0 : std::copysign(1.0, change));
  };
}

std::vector<Baseline> portfolio_baselines() {
  return {{"flat", stay_flat(), Weights::kEqual},
          {"equal_weight", buy_and_hold(), Weights::kEqual},
          {"risk_parity", buy_and_hold(), Weights::kRisk},
          {"momentum", twelve_month_momentum(), Weights::kRisk}};
}

}  // namespace ml
