#include <ml/base/market/signal/detail/hedges.hpp>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include <ml/base/market/signal/screening.hpp>
#include <ml/base/policy/detail/decode.hpp>
#include <ml/base/statistics/common_factor.hpp>

#include "base/market/signal/return_forecast.hpp"

namespace ml {
namespace {

// The bars of each instrument, one instrument after another. Moves are in volatilities.
struct Moves {
  std::vector<double> volatilities;
  std::vector<float> gaps;
  std::vector<float> bodies;
  std::vector<int> times;
};

Moves moves_of(const Panel& panel, Span times) {
  Moves moves;
  for (int at = 0; at < panel.instruments(); ++at) {
    const Span span = panel.bars_of(at, times);
    const std::vector<MarketBar<double>>& columns = panel.market(at).columns();
    for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
      const double volatility = columns[std::max<std::int64_t>(bar - 1, 0)].volatility;
      const auto scaled = [volatility](double move) {
        return std::clamp(static_cast<float>(move / volatility), -kMaxPooledMove, kMaxPooledMove);
      };
      moves.volatilities.push_back(volatility);
      moves.gaps.push_back(scaled(columns[bar].open));
      moves.bodies.push_back(scaled(columns[bar].close - columns[bar].open));
    }
    std::ranges::copy(panel.times_of(at, span), std::back_inserter(moves.times));
  }
  return moves;
}

bool has_signal(const Panel& panel) { return panel.fit().signal && panel.fit().signal->is_found(); }

// In volatilities.
std::vector<float> expected_gains(const Panel& panel, Span times, const PooledBars& pooled) {
  std::vector<float> gains(pooled.bars.size());
  if (!has_signal(panel)) return gains;
  const PolicyLayer layer = screening_regression(panel, times).forecast;
  if (layer.bias.empty()) return gains;
  const std::vector<float> inputs = pooled.observations(panel.unscreened());
  std::vector<float> outputs(layer.bias.size());
  for (std::size_t row = 0; row < gains.size(); ++row) {
    const float* seen = &inputs[row * layer.inputs];
    for (std::size_t at = 0; at < outputs.size(); ++at)
      outputs[at] = std::transform_reduce(seen, seen + layer.inputs,
                                          &layer.weight[at * layer.inputs], layer.bias[at]);
    gains[row] = exposure_score(outputs.data(), static_cast<int>(outputs.size()));
  }
  return gains;
}

// `surprises` are what the regression did not expect of some returns.
std::vector<float> left_out_of(std::vector<float> surprises, std::span<const int> times,
                               double shrinkage) {
  const CommonFactor common(surprises, times);
  for (std::size_t at = 0; at < surprises.size(); ++at)
    surprises[at] =
        static_cast<float>(std::lerp(common.part(times[at]), double{surprises[at]}, shrinkage));
  return surprises;
}

// A gain is from the next open on. Its move is the next bar's body, or for closes alone the gap of
// the bar after.
std::vector<Hedge> as_moves(const std::vector<float>& gains, const Panel& panel, Span times,
                            const PooledBars& pooled) {
  std::vector<Hedge> expected(panel.count_bars(times));
  auto gain = gains.begin();
  std::span<Hedge> own = expected;
  for (int at = 0; at < panel.instruments(); ++at) {
    const bool has_ranges = panel.market(at).fit().has_ranges;
    for (std::int64_t bar = 0; bar < pooled.spans[at].size(); ++bar)
      (has_ranges ? own[bar + 1].body : own[bar + 2].gap) = *gain++;
    own = own.subspan(panel.bars_of(at, times).size());
  }
  return expected;
}

}  // namespace

std::vector<Hedge> hedges_of(const Panel& panel, Span times, double shrinkage) {
  const Moves moves = moves_of(panel, times);
  const PooledBars pooled = PooledBars::of(panel, times);
  const std::vector<float> gains = expected_gains(panel, times, pooled);
  const std::vector<Hedge> common =
      as_moves(common_part(gains, pooled.times), panel, times, pooled);
  const double share = has_signal(panel) ? screening_regression(panel, times).hedge : 0;
  std::vector<Hedge> hedges = as_moves(gains, panel, times, pooled);
  for (const auto& [part, moved] :
       {std::pair(&Hedge::gap, &moves.gaps), std::pair(&Hedge::body, &moves.bodies)}) {
    std::vector<float> surprises(hedges.size());
    for (std::size_t at = 0; at < hedges.size(); ++at)
      surprises[at] = (*moved)[at] - hedges[at].*part;
    const std::vector<float> left_out =
        left_out_of(std::move(surprises), moves.times, has_signal(panel) ? shrinkage : 0);
    for (std::size_t at = 0; at < hedges.size(); ++at)
      hedges[at].*part =
          static_cast<float>(moves.volatilities[at] * (left_out[at] + (share * common[at].*part)));
  }
  return hedges;
}

std::vector<float> hedged_gains(const Panel& panel, Span times, const PooledBars& pooled,
                                double shrinkage) {
  std::vector<float> surprises = expected_gains(panel, times, pooled);
  std::ranges::transform(
      pooled.bars, surprises, surprises.begin(), [](const ExposureBar& bar, float expected) {
        return std::clamp(gain_in_volatilities(bar), -kMaxPooledMove, kMaxPooledMove) - expected;
      });
  std::vector<float> hedged =
      left_out_of(std::move(surprises), pooled.times, has_signal(panel) ? shrinkage : 0);
  for (std::size_t at = 0; at < hedged.size(); ++at) hedged[at] *= pooled.bars[at].volatility;
  return hedged;
}

}  // namespace ml
