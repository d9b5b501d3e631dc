#pragma once

#include <optional>
#include <vector>

#include <ml/base/market/market.hpp>
#include <ml/base/policy.hpp>

// A sparse regression of the next return on the features, traded through a band.
namespace ml {

class OptionSet;

// declare() describes each field.
struct LinearOptions {
  int effects = 5;
  double min_bayes_factor = 10;
  std::optional<double> band;
};

void declare(OptionSet& set, LinearOptions& options);

// The exposure is the weighted observation plus the bias. All zeros stay flat.
struct LinearModel {
  std::vector<float> weights;  // [observation_size]
  float bias = 0;
  ExposureRule rule;

  bool is_flat() const;
  Policy policy() const;
};

// It reads nothing outside `train`, and of that at most the newest 500,000 bars.
LinearModel fit_linear(const Market& market, Span train, const LinearOptions& options = {});

}  // namespace ml
