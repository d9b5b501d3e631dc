#pragma once

#include <span>
#include <vector>

#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/base/statistics/gated_regression.hpp>

// The regressions of a bar's gain, in its volatilities, on the observation before it. `inputs` is
// [bars, width].
namespace ml {

// In volatilities, so that one bad print moves no other instrument.
inline constexpr float kMaxPooledMove = 6;

inline float gain_in_volatilities(const ExposureBar& bar) {
  return bar.volatility > 0 ? bar.gain / bar.volatility : 0;
}

struct GainForecast {
  GatedRegression regression;
  // Returns have fat tails, so each is cut, as in Huber's regression. That flattens every slope by
  // this share.
  double uncut_share = 0;
};

GainForecast forecast_gains(std::span<const ExposureBar> bars, std::span<const float> inputs,
                            int width, const GatedRegressionOptions& options);

// The same for several instruments, whose common move is taken out as by generalised least squares.
// It then adds their expected drift.
GainForecast forecast_pooled_gains(const PooledBars& pooled, std::span<const float> inputs,
                                   int width, const GatedRegressionOptions& options,
                                   double periods_per_year);

// An account that trades slowly should aim at the mean of the forecasts to come, in which a quick
// signal counts for less than a lasting one (Garleanu and Pedersen, 2013). These are regressions of
// that mean on the inputs, for several holding times. They read no return, and so add no noise.
std::vector<GatedRegression> slower_forecasts(const PooledBars& pooled,
                                              std::span<const float> inputs, int width,
                                              const std::vector<float>& forecasts);

}  // namespace ml
