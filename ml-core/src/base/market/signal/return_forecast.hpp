#pragma once

#include <span>
#include <vector>

#include <ml/base/market/signal/detail/exposure_account.hpp>
#include <ml/base/statistics/gated_regression.hpp>

#include "base/statistics/design.hpp"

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

// For each row: by how much the mean of the values at its time exceeds the mean of them all.
std::vector<float> common_part(std::span<const float> values, std::span<const int> times);

// What a portfolio should aim at, given the forecasts of the next bar. An account that trades
// slowly wants the mean of the forecasts to come, in which a quick signal counts for less than a
// lasting one (Garleanu and Pedersen, 2013). And the part of a forecast that all instruments share
// adds more risk than the rest. An aim is a regression on the inputs. It reads no return, and so
// adds no noise.
class PortfolioAims {
 public:
  // `pooled` and `forecasts` must outlive it.
  PortfolioAims(const PooledBars& pooled, std::span<const float> inputs, int width,
                std::span<const float> forecasts);

  // Each later forecast weighs `decay` times the one before, and has `hedge` times its common part
  // taken out.
  GatedRegression fit(float decay, float hedge) const;

 private:
  const PooledBars& pooled_;
  std::span<const float> forecasts_;
  std::vector<float> common_;
  Design design_;
  RegressionMoments moments_;
};

}  // namespace ml
