#include <cstddef>
#include <numeric>
#include <vector>

#include <ml/base/host_device.hpp>

#include "base/statistics/modes/host.hpp"
#include "base/statistics/sums.hpp"

namespace ml::modes {
namespace {

// Sums over blocks keep the variance of the total, and bound the work below.
constexpr std::size_t kMaxBlocks = 4096;

// The variance of the sum of centred values, by Geyer's initial positive sequence (1992).
double variance_of_sum(std::span<const double> centred) {
  const auto products = [&](std::size_t lag) {
    return std::inner_product(centred.begin() + lag, centred.end(), centred.begin(), 0.0);
  };
  double variance = -products(0);
  for (std::size_t lag = 0; lag + 1 < centred.size(); lag += 2) {
    const double pair = products(lag) + products(lag + 1);
    if (pair <= 0) break;
    variance += 2 * pair;
  }
  return variance;
}

}  // namespace

double effective_size(std::span<const double> series) {
  const auto size = static_cast<double>(series.size());
  const double mean = series.front() + (sums_around(series.front(), series).distances / size);
  const std::size_t block = ceil_div(series.size(), kMaxBlocks);
  std::vector<double> blocks(ceil_div(series.size(), block));
  for (std::size_t i = 0; i < series.size(); ++i) blocks[i / block] += series[i] - mean;

  const double if_independent = sums_around(mean, series).squares;
  const double variance = variance_of_sum(blocks);
  return variance > if_independent ? size * if_independent / variance : size;
}

}  // namespace ml::modes
