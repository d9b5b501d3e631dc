#include <ml/base/market/backtest/baselines.hpp>

#include <algorithm>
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

}  // namespace ml
