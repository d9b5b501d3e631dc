#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

// The noise in a sum whose terms vary in size and are correlated (Newey and West, 1987).
namespace ml {

// Of the sums of two series of one length. Bartlett's weights are those that products of moving
// sums give, in one pass.
inline double long_run_covariance(std::span<const double> a, std::span<const double> b,
                                  std::size_t lags) {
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
inline std::size_t holding_lags(std::size_t count) {
  return static_cast<std::size_t>(4 * std::sqrt(count));
}

// The larger of those over their rule's lags and over holding_lags().
inline double long_run_variance(std::span<const double> terms) {
  const auto count = static_cast<double>(terms.size());
  const auto usual = static_cast<std::size_t>(4 * std::pow(count / 100, 2.0 / 9));
  return std::max(long_run_covariance(terms, terms, usual),
                  long_run_covariance(terms, terms, holding_lags(terms.size())));
}

}  // namespace ml
