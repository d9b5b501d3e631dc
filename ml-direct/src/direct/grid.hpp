#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/market/signal/detail/exposure_account.hpp>

#include "direct/components.hpp"
#include "direct/start.hpp"

namespace ml::direct {

// The training span with a row for each instrument and time. Where an instrument has no bar, its
// row takes no order and returns nothing.
class Grid {
 public:
  Grid(const Panel& panel, Span train, const Start& start, double shrinkage);

  Dimensions sizes() const { return sizes_; }

  // Fills the bars, the features and the offsets, and sets the risk aversion. The returns are
  // scaled so that their sum over a stretch is in deviations of a fully invested bar's.
  void load_into(Components& parts) const;

 private:
  double diversification() const;

  PooledBars pooled_;
  Dimensions sizes_;
  std::vector<std::int64_t> rows_;  // of each of the pooled bars
  std::vector<int> live_;           // the number of instruments at each time
  at::Tensor features_;             // of the pooled bars, like the next
  at::Tensor offsets_;
  Rules<double> rules_;
};

}  // namespace ml::direct
