#pragma once

#include <span>
#include <vector>

namespace ml {

// Both are of the values as they are, not estimates of a population's. 0 for none.
double mean_of(std::span<const double> values);
double variance_of(std::span<const double> values);

// Pearson's, over the length of the shorter. 0 where either does not vary.
double correlation(std::span<const double> a, std::span<const double> b);

// With this share at each end moved in to the quantile there.
std::vector<double> winsorized(std::vector<double> values, double share);

// From 0. Equal values share the mean of theirs.
std::vector<double> ranks_of(std::vector<double> values);

}  // namespace ml
