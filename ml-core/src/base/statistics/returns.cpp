#include <ml/base/statistics/returns.hpp>

#include <algorithm>
#include <cmath>

#include "base/statistics/sums.hpp"

namespace ml {
namespace {

std::optional<double> ratio(double numerator, double denominator) {
  const double value = numerator / denominator;
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

ReturnStatistics summarize_returns(std::span<const double> returns, double periods_per_year) {
  if (returns.empty()) return {};
  const auto count = static_cast<double>(returns.size());
  ReturnStatistics result;

  // Sums around the first return make the deviation of equal returns exactly 0.
  result.mean = returns.front() + (sums_around(returns.front(), returns).distances / count);
  const Sums sums = sums_around(result.mean, returns);
  result.deviation = count > 1 ? std::sqrt(sums.squares / (count - 1)) : 0;
  result.downside_deviation = std::sqrt(sums.loss_squares / count);

  // Equity over its peak cannot overflow, however long the gains go on.
  double below_peak = 1;
  double log_growth = 0;
  for (const double value : returns) {
    below_peak = std::min(below_peak * (1 + value), 1.0);
    result.max_drawdown = std::min(result.max_drawdown, below_peak - 1);
    log_growth += std::log1p(value);
  }

  if (count < 2) return result;
  result.sharpe = ratio(result.mean * std::sqrt(periods_per_year), result.deviation);
  result.sortino = ratio(result.mean * std::sqrt(periods_per_year), result.downside_deviation);
  result.calmar = ratio(std::expm1(log_growth * periods_per_year / count), -result.max_drawdown);
  return result;
}

}  // namespace ml
