#include <ml/base/market/signal/linear.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <ml/base/detail/parallel.hpp>
#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/base/options.hpp>
#include <ml/base/statistics/gated_regression.hpp>

#include "base/market/signal/expected_account.hpp"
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

// How an aim differs from the forecast, as PortfolioAims::fit() takes it.
struct Aim {
  float decay = 0;
  float hedge = 0;
};

// Puts the best of these aims in the place of `best` if it is better, and returns that aim.
Aim try_aims(std::span<const Aim> tried, const PortfolioAims& aims, const ExpectedAccount& account,
             Sized& best) {
  std::vector<Sized> sized(tried.size());
  run_in_parallel(sized.size(), [&](std::size_t at) {
    sized[at] = account.size(aims.fit(tried[at].decay, tried[at].hedge));
    return ok();
  }).IgnoreError();
  const auto found = std::ranges::max_element(sized, {}, &Sized::sharpe);
  if (found->sharpe <= best.sharpe) return {};
  best = std::move(*found);
  return tried[found - sized.begin()];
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
  const PooledBars pooled = PooledBars::of(panel, train);
  if (pooled.bars.size() < 2) return model;
  const std::vector<float> inputs = pooled.observations(panel);

  const bool is_pooled = panel.fit().pooled > 0;
  const GatedRegressionOptions sparsity{options.effects, options.gates, options.min_bayes_factor};
  const GainForecast gains = is_pooled ? forecast_pooled_gains(pooled, inputs, width, sparsity,
                                                               panel.periods_per_year(train))
                                       : forecast_gains(pooled.bars, inputs, width, sparsity);
  const auto& [forecast, uncut_share] = gains;
  if (root_mean_square(forecast.fitted) == 0 || uncut_share == 0) return model;
  model.strength = root_mean_square(forecast.fitted) / uncut_share;
  model.forecast = layer_of(forecast, {.sum = GatedRegression::Term(width + 1)}, 1 / uncut_share);

  const GatedRegression sizes = fit_sizes(inputs, width, pooled.bars);
  const ExpectedAccount account(panel, pooled, gains, sizes, options.band);
  Sized best = account.size(forecast);
  const bool varies = std::ranges::min(forecast.fitted) < std::ranges::max(forecast.fitted);
  if (is_pooled && varies && forecast.units.empty()) {
    const PortfolioAims aims(pooled, inputs, width, forecast.fitted);
    const float decay =
        try_aims(std::vector<Aim>{{0.8F}, {0.9F}, {0.95F}, {0.98F}}, aims, account, best).decay;
    model.hedge =
        try_aims(std::vector<Aim>{{decay, 0.5F}, {decay, 0.75F}, {decay, 1}}, aims, account, best)
            .hedge;
  }
  model.rule.band = best.band;
  model.pays = best.sharpe > 0;
  model.layer = layer_of(best.forecast, sizes, best.scale);
  return model;
}

}  // namespace ml
