#include <ml/base/statistics/intercept.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ml/base/statistics/returns.hpp>

#include "base/statistics/newey_west.hpp"
#include "base/statistics/normal.hpp"

namespace ml {

std::optional<Intercept> fit_intercept(std::span<const double> returns,
                                       std::span<const double> market, std::optional<int> lags) {
  if (returns.size() != market.size() || returns.size() < 3) return std::nullopt;
  const auto count = static_cast<double>(returns.size());
  const ReturnStatistics y = summarize_returns(returns, 1);
  const ReturnStatistics x = summarize_returns(market, 1);
  if (!x.sharpe || !y.sharpe) return std::nullopt;

  const double scatter = x.deviation * x.deviation * (count - 1);
  Intercept fit;
  for (std::size_t i = 0; i < returns.size(); ++i) {
    fit.beta += (market[i] - x.mean) * (returns[i] - y.mean) / scatter;
  }
  fit.alpha = y.mean - (fit.beta * x.mean);

  std::vector<double> errors(returns.size());  // what each period's noise adds to alpha
  for (std::size_t i = 0; i < returns.size(); ++i) {
    const double weight = (1 / count) - (x.mean * (market[i] - x.mean) / scatter);
    errors[i] = weight * (returns[i] - fit.alpha - (fit.beta * market[i]));
  }
  const double variance =
      lags ? long_run_covariance(errors, errors, std::max(*lags, 0)) : long_run_variance(errors);
  fit.standard_error = std::sqrt(variance * count / (count - 2));
  if (fit.standard_error * std::sqrt(count) <= 1e-8 * y.deviation) return std::nullopt;
  fit.p_value = normal_above(fit.alpha / fit.standard_error);
  return fit;
}

}  // namespace ml
