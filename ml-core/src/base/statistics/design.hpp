#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ml/base/statistics/sparse_regression.hpp>

#include "base/statistics/products.hpp"

namespace ml {

// The rows of a regression: the inputs that vary, less their means, and last a column of ones.
class Design {
 public:
  // `inputs` is [rows, width].
  Design(std::span<const float> inputs, int width);

  std::int64_t rows() const { return rows_; }
  int columns() const { return static_cast<int>(kept_.size()) + 1; }
  int ones() const { return columns() - 1; }
  float at(std::int64_t row, int column) const {
    return block(row / kBlockRows)[(std::int64_t{column} * kBlockRows) + (row % kBlockRows)];
  }

  // [rows]
  std::vector<float> times(std::span<const double> weights) const;

  // Each row is multiplied by its `factors` entry, where those are given, and then has its `extra`
  // entry as one more column, where those are.
  RegressionMoments moments(std::span<const float> target, std::span<const float> factors = {},
                            std::span<const float> extra = {}) const;

  // The mean product of each column and `target`.
  std::vector<double> products_with(std::span<const float> target) const;

  // The same function as weights of the inputs as they were given, and last a bias.
  std::vector<double> for_inputs(std::span<const double> weights) const;

 private:
  std::int64_t blocks() const { return (rows_ + kBlockRows - 1) / kBlockRows; }
  const float* block(std::int64_t index) const { return &values_[index * columns() * kBlockRows]; }

  std::int64_t rows_;
  int width_;
  std::vector<int> kept_;
  std::vector<double> means_;  // of those
  std::vector<float> values_;  // [blocks, columns, kBlockRows], with 0 past the last row
};

}  // namespace ml
