#include "base/statistics/timing.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <ml/base/statistics/returns.hpp>

#include "base/statistics/newey_west.hpp"
#include "base/statistics/normal.hpp"

namespace ml {

std::optional<Intercept> timing_intercept(std::span<const double> returns,
                                          std::span<const double> market,
                                          std::span<const double> exposures) {
  const std::size_t size = returns.size();
  const auto count = static_cast<double>(size);
  const ReturnStatistics y = summarize_returns(returns, 1);
  const ReturnStatistics x = summarize_returns(market, 1);
  if (!x.sharpe || !y.sharpe) return std::nullopt;

  // What is held while the market stands still, as on flat nights, is no exposure to it.
  const double moves = count - static_cast<double>(std::ranges::count(market, 0.0));
  Intercept fit;
  for (std::size_t i = 0; i < size; ++i) fit.beta += market[i] == 0 ? 0 : exposures[i] / moves;
  fit.alpha = y.mean - (fit.beta * x.mean);

  // What each period's noise adds to beta, to the market's mean and to alpha.
  std::vector<double> beta_errors(size);
  std::vector<double> mean_errors(size);
  std::vector<double> errors(size);
  for (std::size_t i = 0; i < size; ++i) {
    beta_errors[i] = market[i] == 0 ? 0 : (exposures[i] - fit.beta) / moves;
    mean_errors[i] = (market[i] - x.mean) / count;
    errors[i] =
        ((returns[i] - fit.alpha - (fit.beta * market[i])) / count) - (x.mean * beta_errors[i]);
  }
  fit.standard_error = std::sqrt(long_run_variance(errors) * count / (count - 2));
  if (fit.standard_error * std::sqrt(count) <= 1e-8 * y.deviation) return std::nullopt;

  // Who buys after falls holds more in spans that did badly, which flatters alpha by the covariance
  // of the two means (Stambaugh, 1999). A bias the other way is left, on the safe side.
  fit.alpha += std::min(long_run_covariance(beta_errors, mean_errors, holding_lags(size)), 0.0);
  fit.p_value = normal_above(fit.alpha / fit.standard_error);
  return fit;
}

}  // namespace ml
