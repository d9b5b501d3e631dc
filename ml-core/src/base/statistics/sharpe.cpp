#include <ml/base/statistics/sharpe.hpp>

#include <cmath>
#include <numbers>

#include <ml/base/statistics/returns.hpp>

#include "base/statistics/sums.hpp"

namespace ml {

std::optional<SharpeSample> sharpe_sample(std::span<const double> returns) {
  const ReturnStatistics statistics = summarize_returns(returns, 1);
  if (!statistics.sharpe) return std::nullopt;
  const auto count = static_cast<double>(returns.size());
  const double spread = statistics.deviation * std::sqrt((count - 1) / count);
  double cubes = 0;
  double fourths = 0;
  for (const double value : returns) {
    const double z = (value - statistics.mean) / spread;
    cubes += z * z * z;
    fourths += z * z * z * z;
  }
  return SharpeSample{*statistics.sharpe, std::ssize(returns), cubes / count, fourths / count};
}

std::optional<double> probabilistic_sharpe(const SharpeSample& sample, double benchmark) {
  const auto& [sharpe, count, skew, kurtosis] = sample;
  const double variance = 1 - (skew * sharpe) + ((kurtosis - 1) * sharpe * sharpe / 4);
  if (count < 2 || !std::isfinite(variance) || variance <= 0) return std::nullopt;
  return normal_above((benchmark - sharpe) * std::sqrt(static_cast<double>(count - 1) / variance));
}

double expected_best_sharpe(std::int64_t trials, double variance) {
  using std::numbers::egamma;
  if (trials < 2) return 0;
  const double chance = 1 / static_cast<double>(trials);
  return std::sqrt(variance) * (((1 - egamma) * normal_exceeded_with(chance)) +
                                (egamma * normal_exceeded_with(chance / std::numbers::e)));
}

std::optional<double> deflated_sharpe(const SharpeSample& sample, std::int64_t trials,
                                      double variance) {
  return probabilistic_sharpe(sample, expected_best_sharpe(trials, variance));
}

double least_detectable_sharpe(double years, std::int64_t looks) {
  return (normal_exceeded_with(0.05) + expected_best_sharpe(looks, 1)) / std::sqrt(years);
}

}  // namespace ml
