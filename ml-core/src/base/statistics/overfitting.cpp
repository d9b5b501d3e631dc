#include <ml/base/statistics/overfitting.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace ml {
namespace {

// Over the blocks whose bit is set in `chosen`.
double sharpe_of(std::span<const BlockSums> blocks, unsigned chosen) {
  BlockSums all;
  for (; chosen != 0; chosen &= chosen - 1) {
    const BlockSums& block = blocks[std::countr_zero(chosen)];
    all = {all.count + block.count, all.sum + block.sum, all.squares + block.squares};
  }
  const auto count = static_cast<double>(all.count);
  const double scatter = all.squares - (all.sum * all.sum / count);
  return scatter > 1e-12 * all.squares ? all.sum / count / std::sqrt(scatter / (count - 1)) : 0;
}

bool comparable(std::span<const std::vector<BlockSums>> trials) {
  if (trials.size() < 2) return false;
  const std::size_t blocks = trials.front().size();
  return blocks > 0 && blocks % 2 == 0 && blocks <= kMaxOverfittingBlocks &&
         std::ranges::all_of(trials, [&](const std::vector<BlockSums>& trial) {
           return trial.size() == blocks && std::ranges::count(trial, 0, &BlockSums::count) == 0;
         });
}

}  // namespace

std::vector<BlockSums> block_sums(std::span<const double> returns, int blocks) {
  std::vector<BlockSums> sums(std::max(blocks, 1));
  for (std::size_t i = 0; i < returns.size(); ++i) {
    BlockSums& block = sums[i * sums.size() / returns.size()];
    block = {block.count + 1, block.sum + returns[i], block.squares + (returns[i] * returns[i])};
  }
  return sums;
}

std::optional<double> overfitting_probability(std::span<const std::vector<BlockSums>> trials) {
  if (!comparable(trials)) return std::nullopt;
  const auto blocks = static_cast<unsigned>(trials.front().size());
  const unsigned all = (1U << blocks) - 1;
  std::vector<double> inside(trials.size());
  std::vector<double> outside(trials.size());
  double choices = 0;
  double overfit = 0;
  for (unsigned chosen = 1; chosen < all; ++chosen) {
    if (2 * static_cast<unsigned>(std::popcount(chosen)) != blocks) continue;
    for (std::size_t trial = 0; trial < trials.size(); ++trial) {
      inside[trial] = sharpe_of(trials[trial], chosen);
      outside[trial] = sharpe_of(trials[trial], all ^ chosen);
    }
    // rank / (N + 1) <= 1/2 says that no more trials are below the winner than above it.
    const double winner = outside[std::ranges::max_element(inside) - inside.begin()];
    const auto below = std::ranges::count_if(outside, [&](double other) { return other < winner; });
    const auto above = std::ranges::count_if(outside, [&](double other) { return other > winner; });
    overfit += below <= above ? 1 : 0;
    ++choices;
  }
  return overfit / choices;
}

}  // namespace ml
