#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/market/signal/return_forecast.hpp"

namespace ml {

// A forecast as it is traded.
struct Sized {
  GatedRegression forecast;  // without its fitted values
  double scale = 0;          // from the forecast over the variance to an exposure
  float band = 0;
  double sharpe = 0;  // of one bar, net of costs, or 0 where no band leaves a profit
};

// Trades forecasts on the training bars, as if each bar's gain were the one that is expected.
// Realised gains are too noisy to choose by, but they do show how the instruments' risks add up.
class ExpectedAccount {
 public:
  // `sizes` forecasts the log of a return's size. `pooled` must outlive it.
  ExpectedAccount(const Panel& panel, const PooledBars& pooled, const GainForecast& gains,
                  const GatedRegression& sizes, std::optional<double> band);

  // With the best band, unless one was given.
  Sized size(GatedRegression forecast) const;

 private:
  std::vector<double> net_sharpes(const std::vector<float>& scores) const;

  std::vector<ExposureBar> bars_;
  std::span<const int> times_;
  double dead_band_;
  std::vector<float> bands_;
  std::vector<float> precisions_;  // 1 over the variances
  std::vector<float> risks_;       // of an exposure of 1
};

double root_mean_square(const std::vector<float>& values);

}  // namespace ml
