#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ml {

// Of the point forecast, over all steps ahead and all targets, in units of their scale.
struct ForecastErrors {
  std::string name;
  double mse = 0;
  double mae = 0;
};

// standardised = (value - mean) / deviation
struct TargetScale {
  std::string name;
  double mean = 0;
  double deviation = 1;
};

struct Coverage {
  int percentile = 0;
  double share = 0;  // of the labels that were at or below its forecast
};

// Means over a tenth of the forecasts, of the return over the whole horizon in units of its scale.
struct CalibrationBin {
  double forecast = 0;
  double actual = 0;
  double standard_error = 0;  // of `actual`, as if the forecasts were independent
};

// Of every forecast whose labels all lie in one span.
struct ForecastScore {
  std::int64_t parameters = 0;
  int lookback = 0;
  int horizon = 0;
  std::vector<TargetScale> targets;
  std::int64_t forecasts = 0;

  double loss = 0;  // the one that training minimised
  ForecastErrors errors;
  std::vector<ForecastErrors> baselines;
  std::vector<Coverage> coverage;  // with the quantile loss

  // On bars, of the return over the whole horizon: Pearson's correlation between the forecast and
  // what came, and how often they had the same sign where neither was 0.
  std::optional<double> information_coefficient;
  std::optional<double> hit_rate;
  std::vector<CalibrationBin> calibration;  // on bars, by rising forecast
};

}  // namespace ml
