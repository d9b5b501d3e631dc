#include <ml/base/statistics/intercept.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include <ml/base/statistics/returns.hpp>

#include "base/statistics/sums.hpp"

namespace ml {
namespace {

// Of the sums of two series of one length, whose terms vary in size and are correlated (Newey and
// West, 1987). Bartlett's weights are those that products of moving sums give, in one pass.
double long_run_covariance(std::span<const double> a, std::span<const double> b, std::size_t lags) {
  const auto slide = [lags](std::span<const double> terms, std::size_t i, double& window) {
    if (i < terms.size()) window += terms[i];
    if (i > lags) window -= terms[i - lags - 1];
    return window;
  };
  double window_a = 0;
  double window_b = 0;
  double products = 0;
  for (std::size_t i = 0; i < a.size() + lags; ++i) {
    products += slide(a, i, window_a) * slide(b, i, window_b);
  }
  return products / static_cast<double>(lags + 1);
}

// Positions are often held for longer than Newey and West's rule allows for.
std::size_t holding_lags(std::size_t count) {
  return static_cast<std::size_t>(4 * std::sqrt(count));
}

// The larger of those over their rule's lags and over holding_lags().
double long_run_variance(std::span<const double> terms) {
  const auto count = static_cast<double>(terms.size());
  const auto usual = static_cast<std::size_t>(4 * std::pow(count / 100, 2.0 / 9));
  return std::max(long_run_covariance(terms, terms, usual),
                  long_run_covariance(terms, terms, holding_lags(terms.size())));
}

}  // namespace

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

SharpeDifference sharpe_difference(std::span<const double> returns,
                                   std::span<const double> others) {
  SharpeDifference result;
  std::vector<double> errors(returns.size());  // what each period's noise adds to the difference
  for (const auto& [series, sign] : {std::pair(returns, 1), std::pair(others, -1)}) {
    const ReturnStatistics own = summarize_returns(series, 1);
    if (!own.sharpe) continue;
    result.difference += sign * *own.sharpe;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      const double z = (series[i] - own.mean) / own.deviation;
      errors[i] +=
          sign * (z - (*own.sharpe * ((z * z) - 1) / 2)) / static_cast<double>(errors.size());
    }
  }
  result.standard_error = std::sqrt(long_run_variance(errors));
  if (result.standard_error > 1e-12)
    result.p_value = 2 * normal_above(std::abs(result.difference) / result.standard_error);
  return result;
}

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
