#include <ml/base/market/signal/linear.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/base/options.hpp>
#include <ml/base/statistics/gated_regression.hpp>

namespace ml {
namespace {

constexpr std::int64_t kMaxFittedBars = 500'000;
// Returns have fat tails, so each is cut at this many volatilities, as in Huber's regression.
constexpr float kReturnCut = 1.5;
constexpr float kSizeCut = 4;

float in_volatilities(const ExposureBar& bar) {
  return bar.volatility > 0 ? bar.gain / bar.volatility : 0;
}

// Its forecast is about the log of the next return's size, over what the bar's volatility suggests.
// That volatility is an average of few bars, and knows neither the hour nor its own usual level.
GatedRegression fit_sizes(std::span<const float> inputs, int width,
                          const std::vector<ExposureBar>& bars) {
  std::vector<float> sizes(bars.size());
  std::ranges::transform(bars, sizes.begin(), [](const ExposureBar& bar) {
    return std::min(std::abs(in_volatilities(bar)), kSizeCut);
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

void choose_band(const std::vector<ExposureBar>& bars, const std::vector<float>& scores,
                 double dead_band, std::optional<double> given, LinearModel& model) {
  const std::vector<float> bands =
      given ? std::vector{static_cast<float>(*given)}
            : std::vector{0.0F, 0.05F, 0.1F, 0.15F, 0.2F, 0.3F, 0.4F, 0.5F, 0.65F, 0.8F, 1.0F};
  model.rule.band = bands.back();
  double highest = 0;
  for (const float band : bands) {
    const double sharpe = expected_sharpe(bars, scores, band, dead_band);
    if (sharpe <= highest) continue;
    highest = sharpe;
    model.rule.band = band;
  }
  model.pays = highest > 0;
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

LinearModel fit_linear(const Market& market, Span train, const LinearOptions& options) {
  const int width = market.observation_size();
  LinearModel model{.layer = flat_layer(width),
                    .rule = {.volatility = static_cast<float>(market.fit().return_deviation)}};
  train.begin = std::max(train.begin, train.end - kMaxFittedBars);
  std::vector<ExposureBar> bars = exposure_bars(market, train);
  if (bars.size() < 2) return model;
  const std::span<const float> inputs =
      market.observations({train.begin, train.begin + std::ssize(bars)});

  std::vector<float> returns(bars.size());
  std::ranges::transform(bars, returns.begin(), [](const ExposureBar& bar) {
    return std::clamp(in_volatilities(bar), -kReturnCut, kReturnCut);
  });
  // The cut flattens every slope by this share.
  const auto is_uncut = [](float value) { return std::abs(value) < kReturnCut; };
  const double uncut_share = static_cast<double>(std::ranges::count_if(returns, is_uncut)) /
                             static_cast<double>(bars.size());
  const GatedRegression forecast = fit_gated_regression(
      inputs, width, returns, {options.effects, options.gates, options.min_bayes_factor});
  if (root_mean_square(forecast.fitted) == 0 || uncut_share == 0) return model;
  model.strength = root_mean_square(forecast.fitted) / uncut_share;

  const GatedRegression sizes = fit_sizes(inputs, width, bars);
  std::vector<float> scores(bars.size());
  for (std::size_t at = 0; at < bars.size(); ++at) {
    scores[at] = forecast.fitted[at] * std::exp(-2 * sizes.fitted[at]);
    bars[at].gain = static_cast<float>(bars[at].volatility * forecast.fitted[at] / uncut_share);
    bars[at].volatility *= std::exp(sizes.fitted[at]);
  }
  const double scale = 1 / (kDeviationsForFull * root_mean_square(scores));
  for (float& score : scores) score *= static_cast<float>(scale);
  choose_band(bars, scores, market.options().orders.dead_band, options.band, model);
  model.layer = layer_of(forecast, sizes, scale);
  return model;
}

}  // namespace ml
