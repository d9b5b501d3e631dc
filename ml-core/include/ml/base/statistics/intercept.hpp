#pragma once

#include <optional>
#include <span>

namespace ml {

// returns = alpha + beta * market + noise
struct Intercept {
  double alpha = 0;  // for each period
  double beta = 0;
  double standard_error = 0;  // of alpha
  double p_value = 1;         // one-sided: small where alpha is above 0
};

// Least squares with Newey and West's errors, which allow for noise that varies in size and is
// correlated over `lags` periods. By default the error is the larger of those for their rule,
// 4 (T / 100)^(2/9), and for 4 sqrt(T), since positions are often held for longer than the first.
//
// Empty where the two differ in length, the market does not vary, or it explains the returns up to
// rounding.
std::optional<Intercept> fit_intercept(std::span<const double> returns,
                                       std::span<const double> market,
                                       std::optional<int> lags = {});

// The intercept with the mean exposure as beta: what was gained by holding more before higher
// returns. Least squares weighs each exposure by the market's variance instead, so that in a rising
// market it finds an intercept for whoever holds more in calm stretches.
//
// The three have one length. Empty where the exposure explains the returns up to rounding.
std::optional<Intercept> timing_intercept(std::span<const double> returns,
                                          std::span<const double> market,
                                          std::span<const double> exposures);

// By how much one series' Sharpe ratio, for a period, is above that of another of the same periods.
struct SharpeDifference {
  double difference = 0;
  double standard_error = 0;
  double p_value = 1;  // two-sided
};

// The delta method with Newey and West's errors (Ledoit and Wolf, 2008), which allows for fat tails
// and for the correlation of the two. A series that does not vary has the ratio 0.
SharpeDifference sharpe_difference(std::span<const double> returns, std::span<const double> others);

}  // namespace ml
