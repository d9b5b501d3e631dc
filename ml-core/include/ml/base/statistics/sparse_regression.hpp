#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ml {

// All that a regression without an intercept needs of its rows.
struct RegressionMoments {
  std::int64_t rows = 0;
  std::vector<double> covariances;  // [inputs, inputs]: mean products
  std::vector<double> with_target;  // [inputs]
  double target_variance = 0;
};

struct SparseRegression {
  std::vector<double> weights;  // the posterior mean
  // Of one effect against none. Over many inputs of pure noise it is seldom above 10.
  double log_bayes_factor = 0;
};

// The sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020). Each of at most
// `effects` is of one input, but which one is uncertain, so inputs that are alike share it. Its
// size has a normal prior whose variance is fitted, and may be 0: that is the penalty, and it needs
// no validation. The noise is taken to have the target's whole variance, as it has for a weak
// signal. The inputs `unpenalized` are fitted by least squares beside the effects.
SparseRegression fit_sparse_regression(RegressionMoments moments, int effects,
                                       std::span<const int> unpenalized = {});

// The log Bayes factor of one effect, among candidates with these t-statistics, against none.
double log_bayes_factor_of(const std::vector<double>& z);

}  // namespace ml
