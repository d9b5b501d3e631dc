#include <ml/base/statistics/common_factor.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ml/base/statistics/returns.hpp>

namespace ml {
namespace {

constexpr double kMaxCorrelation = 0.95;

// Of the yearly Sharpe ratio of a market that pays a risk premium.
constexpr double kPremium = 0.5;
constexpr double kPremiumDeviation = 0.25;
constexpr double kMinBayesFactor = 2;

}  // namespace

CommonFactor::CommonFactor(std::span<const float> returns, std::span<const int> times) {
  if (returns.empty()) return;
  const auto [first, last] = std::ranges::minmax(times);
  const auto rows = static_cast<double>(returns.size());
  first_time_ = first;
  mean_ = std::accumulate(returns.begin(), returns.end(), 0.0) / rows;
  sums_.resize(last - first + 1);
  counts_.resize(sums_.size());
  double squares = 0;
  for (std::size_t at = 0; at < returns.size(); ++at) {
    const double centered = returns[at] - mean_;
    sums_[times[at] - first] += centered;
    ++counts_[times[at] - first];
    squares += centered * centered;
  }
  const double products = std::inner_product(sums_.begin(), sums_.end(), sums_.begin(), -squares);
  const double pairs = std::inner_product(counts_.begin(), counts_.end(), counts_.begin(), -rows);
  if (pairs > 0 && squares > 0)
    correlation_ = std::clamp(products / pairs / (squares / rows), 0.0, kMaxCorrelation);
}

double CommonFactor::share(int time) const {
  const double own = 1 - correlation_;
  return 1 - std::sqrt(own / (own + (counts_[time - first_time_] * correlation_)));
}

double CommonFactor::part(int time) const {
  return mean_ + (share(time) * sums_[time - first_time_] / counts_[time - first_time_]);
}

double CommonFactor::expected_drift(double periods_per_year) const {
  // Of holding one unit of each.
  std::vector<double> totals(sums_.size());
  for (std::size_t at = 0; at < totals.size(); ++at) totals[at] = sums_[at] + (counts_[at] * mean_);
  const ReturnStatistics held = summarize_returns(totals, periods_per_year);
  if (!held.sharpe) return 0;
  const double error = periods_per_year / static_cast<double>(totals.size());  // its variance
  const double prior = kPremiumDeviation * kPremiumDeviation;
  const double bayes_factor =
      std::sqrt(error / (error + prior)) *
      std::exp(std::min((std::pow(*held.sharpe, 2) / (2 * error)) -
                            (std::pow(*held.sharpe - kPremium, 2) / (2 * (error + prior))),
                        100.0));
  if (bayes_factor <= kMinBayesFactor) return 0;
  const double sharpe = bayes_factor / (1 + bayes_factor) *
                        std::lerp(kPremium, *held.sharpe, prior / (error + prior));
  const double usual_count =
      std::reduce(counts_.begin(), counts_.end()) / static_cast<double>(counts_.size());
  return sharpe / std::sqrt(periods_per_year) * held.deviation / usual_count;
}

}  // namespace ml
