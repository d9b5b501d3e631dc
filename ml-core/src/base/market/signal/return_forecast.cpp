#include "base/market/signal/return_forecast.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ml/base/statistics/common_factor.hpp>

namespace ml {
namespace {

constexpr float kReturnCut = 1.5;

// Returns the share that were not cut.
double cut_returns(std::vector<float>& returns) {
  const auto uncut =
      std::ranges::count_if(returns, [](float value) { return std::abs(value) < kReturnCut; });
  for (float& value : returns) value = std::clamp(value, -kReturnCut, kReturnCut);
  return static_cast<double>(uncut) / static_cast<double>(returns.size());
}

std::vector<float> without_common_part(std::span<const float> inputs, int width,
                                       std::span<const int> times, const CommonFactor& common) {
  const auto [first, last] = std::ranges::minmax(times);
  std::vector<float> overall(width);
  std::vector<float> sums(1UL * (last - first + 1) * width);
  std::vector<float> counts(last - first + 1);
  const auto sums_at = [&](std::size_t row) { return &sums[1UL * (times[row] - first) * width]; };
  for (std::size_t row = 0; row < times.size(); ++row) {
    std::transform(&inputs[row * width], &inputs[row * width] + width, sums_at(row), sums_at(row),
                   std::plus());
    ++counts[times[row] - first];
  }
  for (std::size_t at = 0; at < sums.size(); ++at)
    overall[at % width] += sums[at] / static_cast<float>(times.size());
  std::vector<float> own(inputs.begin(), inputs.end());
  for (std::size_t row = 0; row < times.size(); ++row) {
    const auto share = static_cast<float>(common.share(times[row]));
    const float each = 1 / counts[times[row] - first];
    for (int at = 0; at < width; ++at)
      own[(row * width) + at] -= share * ((each * sums_at(row)[at]) - overall[at]);
  }
  return own;
}

// Gives a plain sum the mean of 0, and its values for these inputs.
void apply_to(std::span<const float> inputs, int width, GatedRegression& sum) {
  const std::vector<float> weights(sum.sum.begin(), sum.sum.end() - 1);
  for (std::size_t row = 0; row < sum.fitted.size(); ++row)
    sum.fitted[row] =
        std::transform_reduce(weights.begin(), weights.end(), &inputs[row * width], 0.0F);
  sum.sum.back() = -std::accumulate(sum.fitted.begin(), sum.fitted.end(), 0.0) /
                   static_cast<double>(sum.fitted.size());
  for (float& value : sum.fitted) value += static_cast<float>(sum.sum.back());
}

// Of each row and the later ones of its instrument, whose weights fall by `decay` from bar to bar.
std::vector<float> means_ahead(std::vector<float> values, std::span<const Span> spans,
                               float decay) {
  std::span<float> rest = values;
  for (const Span& span : spans) {
    for (std::int64_t at = span.size() - 2; at >= 0; --at)
      rest[at] = std::lerp(rest[at], rest[at + 1], decay);
    rest = rest.subspan(span.size());
  }
  return values;
}

}  // namespace

GainForecast forecast_gains(std::span<const ExposureBar> bars, std::span<const float> inputs,
                            int width, const GatedRegressionOptions& options) {
  std::vector<float> returns(bars.size());
  std::ranges::transform(bars, returns.begin(), gain_in_volatilities);
  const double uncut_share = cut_returns(returns);
  return {fit_gated_regression(inputs, width, returns, options), uncut_share};
}

GainForecast forecast_pooled_gains(const PooledBars& pooled, std::span<const float> inputs,
                                   int width, const GatedRegressionOptions& options,
                                   double periods_per_year) {
  std::vector<float> returns(pooled.bars.size());
  std::ranges::transform(pooled.bars, returns.begin(), [](const ExposureBar& bar) {
    return std::clamp(gain_in_volatilities(bar), -kMaxPooledMove, kMaxPooledMove);
  });
  const CommonFactor common(returns, pooled.times);
  for (std::size_t at = 0; at < returns.size(); ++at)
    returns[at] -= static_cast<float>(common.part(pooled.times[at]));
  GainForecast forecast{.uncut_share = cut_returns(returns)};

  // A gate reads its inputs as they are. Only a plain sum can be fitted to inputs without their
  // common part, and then be given them whole.
  GatedRegression& fit = forecast.regression;
  if (options.gates > 0) fit = fit_gated_regression(inputs, width, returns, options);
  if (fit.units.empty()) {
    fit = fit_gated_regression(without_common_part(inputs, width, pooled.times, common), width,
                               returns, {options.effects, 0, options.min_bayes_factor});
    apply_to(inputs, width, fit);
  }
  const double drift = forecast.uncut_share * common.expected_drift(periods_per_year);
  fit.sum.back() += drift;
  for (float& value : fit.fitted) value += static_cast<float>(drift);
  return forecast;
}

std::vector<float> common_part(std::span<const float> values, std::span<const int> times) {
  if (values.empty()) return {};
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  std::vector<double> sums(std::ranges::max(times) + 1);
  std::vector<int> counts(sums.size());
  for (std::size_t row = 0; row < values.size(); ++row) {
    sums[times[row]] += values[row] - mean;
    ++counts[times[row]];
  }
  std::vector<float> common(values.size());
  std::ranges::transform(times, common.begin(),
                         [&](int time) { return static_cast<float>(sums[time] / counts[time]); });
  return common;
}

PortfolioAims::PortfolioAims(const PooledBars& pooled, std::span<const float> inputs, int width,
                             std::span<const float> forecasts)
    : pooled_(pooled),
      forecasts_(forecasts),
      common_(common_part(forecasts, pooled.times)),
      design_(inputs, width),
      moments_(design_.moments(forecasts)) {
  constexpr double kRidge = 0.01;  // keeps inputs that are alike from taking large opposite weights
  for (int at = 0; at < design_.ones(); ++at)
    moments_.covariances[(1UL * at * design_.columns()) + at] += kRidge;
  moments_.target_variance = 0;  // which leaves least squares alone
}

GatedRegression PortfolioAims::fit(float decay, float hedge) const {
  std::vector<float> hedged(forecasts_.size());
  std::ranges::transform(forecasts_, common_, hedged.begin(),
                         [hedge](float own, float common) { return own - (hedge * common); });
  RegressionMoments moments = moments_;
  moments.with_target = design_.products_with(means_ahead(std::move(hedged), pooled_.spans, decay));
  std::vector<int> all(design_.columns());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<double> weights = fit_sparse_regression(std::move(moments), 1, all).weights;
  return {.sum = design_.for_inputs(weights), .fitted = design_.times(weights)};
}

}  // namespace ml
