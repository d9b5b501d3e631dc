#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/statistics/design.hpp"

namespace ml {

// The slope of the column `value` changes where the column `gate` passes `threshold`.
struct GateCandidate {
  int value = 0;
  int gate = 0;
  float threshold = 0;
  double log_bayes_factor = 0;  // of any such change against none, given how many were tried
};

// Tries every pair of columns, at each of the gate's octiles.
class GateSearch {
 public:
  // The design must outlive this.
  explicit GateSearch(const Design& design);

  GateCandidate best_for(std::span<const float> residual, double noise_variance) const;

 private:
  // [gates, bins, columns]: sums of term(row, column) over the rows up to each bin.
  std::vector<double> cumulative_sums(const auto& term) const;

  const Design& design_;
  std::vector<float> thresholds_;   // [gates, bins - 1]
  std::vector<std::uint8_t> bins_;  // [rows, gates]
  std::vector<double> squares_;
};

}  // namespace ml
