#include <ml/base/market/signal/linear.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include <ml/base/detail/parallel.hpp>
#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/base/options.hpp>
#include <ml/base/statistics/gated_regression.hpp>

#include "base/market/signal/return_forecast.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMaxFittedBars = 500'000;
constexpr float kSizeCut = 4;

// Its forecast is about the log of the next return's size, over what the bar's volatility suggests.
// That volatility is an average of few bars, and knows neither the hour nor its own usual level.
GatedRegression fit_sizes(std::span<const float> inputs, int width,
                          const std::vector<ExposureBar>& bars) {
  std::vector<float> sizes(bars.size());
  std::ranges::transform(bars, sizes.begin(), [](const ExposureBar& bar) {
    return std::min(std::abs(gain_in_volatilities(bar)), kSizeCut);
  });
  const double mean =
      std::reduce(sizes.begin(), sizes.end(), 0.0) / static_cast<double>(sizes.size());
  for (float& size : sizes) size = static_cast<float>(size / mean);
  return fit_gated_regression(inputs, width, sizes, {});
}

double root_mean_square(const std::vector<float>& values) {
  return std::sqrt(std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

// The net Sharpe ratio of one bar, where the bars' gains are those that are expected. Realised ones
// are too noisy to choose a band by.
double expected_sharpe(const std::vector<ExposureBar>& bars, const std::vector<float>& scores,
                       float band, double dead_band) {
  float held = 0;
  double profit = 0;
  double squares = 0;
  for (std::size_t at = 0; at < bars.size(); ++at) {
    const ExposureBar& bar = bars[at];
    const float target = bar.exposure_after(held, scores[at], band);
    const float exposure = target == 0 || std::abs(target - held) > dead_band ? target : held;
    profit += bar.net_return(held, exposure);
    squares += exposure * exposure * bar.volatility * bar.volatility;
    held = bar.closes ? 0 : exposure;
  }
  return squares > 0 ? profit / std::sqrt(squares * static_cast<double>(bars.size())) : 0;
}

// A forecast as it is traded.
struct Sized {
  double scale = 0;  // from the forecast over the variance to an exposure
  float band = 0;
  double sharpe = 0;  // that is expected
};

// `precisions` are 1 over the variances.
Sized size_forecast(const std::vector<ExposureBar>& bars, std::vector<float> scores,
                    const std::vector<float>& precisions, double dead_band,
                    std::optional<double> given) {
  std::ranges::transform(scores, precisions, scores.begin(), std::multiplies());
  const std::vector<float> bands =
      given ? std::vector{static_cast<float>(*given)}
            : std::vector{0.0F, 0.05F, 0.1F, 0.15F, 0.2F, 0.3F, 0.4F, 0.5F, 0.65F, 0.8F, 1.0F};
  Sized best{1 / (kDeviationsForFull * root_mean_square(scores)), bands.back()};
  for (float& score : scores) score *= static_cast<float>(best.scale);
  for (const float band : bands) {
    const double sharpe = expected_sharpe(bars, scores, band, dead_band);
    if (sharpe > best.sharpe) best = {best.scale, band, sharpe};
  }
  return best;
}

PolicyLayer flat_layer(int width) {
  return {.inputs = width, .weight = std::vector<float>(2UL * width), .bias = {0, 0}};
}

PolicyLayer layer_of(const GatedRegression& forecast, const GatedRegression& sizes, double scale) {
  PolicyLayer layer{.inputs = static_cast<int>(forecast.sum.size()) - 1};
  const auto add_output = [&](const GatedRegression::Term& term, double factor) {
    for (int input = 0; input < layer.inputs; ++input)
      layer.weight.push_back(static_cast<float>(factor * term[input]));
    layer.bias.push_back(static_cast<float>(factor * term.back()));
  };
  add_output(forecast.sum, scale);
  add_output(sizes.sum, -2);
  for (const auto& [value, gate] : forecast.units) {
    add_output(value, scale);
    add_output(gate, 1);
  }
  return layer;
}

}  // namespace

void declare(OptionSet& set, LinearOptions& options) {
  set.add("linear.effects", options.effects,
          "The maximum number of separate effects. Features that are alike share one.")
      .between(1, 50);
  set.add("linear.min_bayes_factor", options.min_bayes_factor,
          "It stays flat unless the training bars are this many times likelier with one effect "
          "than with none.")
      .between(1, 1e12);
  set.add("linear.band", options.band,
          "A position within this of the wanted exposure is kept; auto follows from the costs.")
      .between(0, 2);
  set.add("linear.gates", options.gates,
          "The maximum number of effects that depend on the state of another feature.")
      .between(0, kMaxGates);
}

Policy LinearModel::policy() const {
  return {.observation_size = layer.inputs,
          .stages = {{pays ? layer : flat_layer(layer.inputs)}},
          .head = {.branches = {1}, .dueling = false, .exposure = pays ? rule : ExposureRule()}};
}

LinearModel fit_linear(const Panel& panel, Span train, const LinearOptions& options) {
  const int width = panel.observation_size();
  LinearModel model{.layer = flat_layer(width),
                    .rule = {.volatility = rule_volatility(panel.fit())}};
  const std::int64_t all_bars = std::max(panel.count_bars(train), kMaxFittedBars);
  train.begin = train.end - (train.size() * kMaxFittedBars / all_bars);
  PooledBars pooled = PooledBars::of(panel, train);
  std::vector<ExposureBar>& bars = pooled.bars;
  if (bars.size() < 2) return model;
  const std::vector<float> inputs = pooled.observations(panel);

  const bool is_pooled = panel.fit().pooled > 0;
  const GatedRegressionOptions sparsity{options.effects, options.gates, options.min_bayes_factor};
  const auto [forecast, uncut_share] =
      is_pooled
          ? forecast_pooled_gains(pooled, inputs, width, sparsity, panel.periods_per_year(train))
          : forecast_gains(bars, inputs, width, sparsity);
  if (root_mean_square(forecast.fitted) == 0 || uncut_share == 0) return model;
  model.strength = root_mean_square(forecast.fitted) / uncut_share;

  model.forecast = layer_of(forecast, {.sum = GatedRegression::Term(width + 1)}, 1 / uncut_share);

  const GatedRegression sizes = fit_sizes(inputs, width, bars);
  std::vector<float> precisions(bars.size());
  for (std::size_t at = 0; at < bars.size(); ++at) {
    precisions[at] = std::exp(-2 * sizes.fitted[at]);
    bars[at].gain = static_cast<float>(bars[at].volatility * forecast.fitted[at] / uncut_share);
    bars[at].volatility *= std::exp(sizes.fitted[at]);
  }
  std::vector<GatedRegression> candidates;
  const bool varies = std::ranges::min(forecast.fitted) < std::ranges::max(forecast.fitted);
  if (is_pooled && varies && forecast.units.empty())
    candidates = slower_forecasts(pooled, inputs, width, forecast.fitted);
  candidates.insert(candidates.begin(), forecast);
  std::vector<Sized> sized(candidates.size());
  run_in_parallel(sized.size(), [&](std::size_t at) {
    sized[at] = size_forecast(bars, candidates[at].fitted, precisions,
                              panel.options().orders.dead_band, options.band);
    return ok();
  }).IgnoreError();
  const auto best = std::ranges::max_element(sized, {}, &Sized::sharpe);
  model.rule.band = best->band;
  model.pays = best->sharpe > 0;
  model.layer = layer_of(candidates[best - sized.begin()], sizes, best->scale);
  return model;
}

}  // namespace ml
