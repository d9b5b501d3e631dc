#pragma once

#include <optional>
#include <vector>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/policy.hpp>

// A sparse regression of the next return on the features, traded through a band.
namespace ml {

class OptionSet;

inline constexpr int kMaxGates = 8;

// declare() describes each field.
struct LinearOptions {
  int effects = 5;
  double min_bayes_factor = 10;
  std::optional<double> band;
  int gates = 0;
};

void declare(OptionSet& set, LinearOptions& options);

// One layer, whose outputs are those of a PolicyHead with an exposure rule. The sum and the gated
// values are the forecast, and the scale divides it by the variance that is expected.
struct LinearModel {
  PolicyLayer layer;
  ExposureRule rule;
  double strength = 0;  // the deviation of its forecast, in volatilities; 0 where it found none
  bool pays = false;    // whether that is expected to leave a profit

  // Of the same form, and its score is the next bar's expected gain, in volatilities. Empty where
  // it found none.
  PolicyLayer forecast;

  // Of several instruments: the share of their mean forecast that it takes out of each one's, since
  // what all of them hold alike adds the most risk.
  double hedge = 0;

  // Flat, unless it pays.
  Policy policy() const;
};

// It reads nothing outside `train`, and of that about the newest 500,000 bars at most. Several
// instruments are pooled: their common move is taken out of the returns, and a drift is added.
LinearModel fit_linear(const Panel& panel, Span train, const LinearOptions& options = {});

}  // namespace ml
