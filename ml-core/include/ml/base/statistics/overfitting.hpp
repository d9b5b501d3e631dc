#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// The probability of backtest overfitting (PBO), after Bailey, Borwein, Lopez de Prado and Zhu.
namespace ml {

// All that is needed of a stretch of returns, so that a trial can be stored in a few numbers.
struct BlockSums {
  std::int64_t count = 0;
  double sum = 0;
  double squares = 0;

  bool operator==(const BlockSums&) const = default;
};

inline constexpr int kMaxOverfittingBlocks = 20;

// Cuts one trial's returns into `blocks` stretches, whose lengths differ by at most 1.
std::vector<BlockSums> block_sums(std::span<const double> returns, int blocks = 16);

// For each choice of half the blocks, ranks the trial with the best Sharpe ratio there on the other
// half. Gives the share of choices in which it is no better than the median. Returns that do not
// vary have a ratio of 0, and equal ratios share their mean rank.
//
// Empty unless there are at least two trials, all with the same even number of blocks, at most
// kMaxOverfittingBlocks, and none of those is empty.
std::optional<double> overfitting_probability(std::span<const std::vector<BlockSums>> trials);

}  // namespace ml
