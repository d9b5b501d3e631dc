#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>

#include <ml/base/market/market_modes.hpp>
#include <ml/base/random.hpp>

namespace ml {
namespace {

// A grid is measured block by block, because splits, dividends and rules change it.
constexpr std::size_t kBlockBars = 256;

// Enough to join moves of one tick up and one tick down into one mode.
constexpr double kNoiseSteps = 1.25;

// Among the common ones of sorted sizes, of which the first `still` are 0, and across a few strays.
double widest_gap(std::span<const double> sizes, int still) {
  constexpr int kStrays = 4;
  const int last_common = still + ((static_cast<int>(sizes.size()) - 1 - still) * 3 / 4);
  double gap = 0;
  for (int i = kStrays / 2; i < last_common; ++i) {
    gap = std::max(gap, sizes[std::min(i + kStrays + 1, last_common)] - sizes[i]);
  }
  return gap > 1e-3 * sizes[last_common] ? gap : sizes[last_common];
}

// The step of the grid on which these prices move: 0 without one, and empty if they never move.
// The smallest move will not do, since one print between two ticks would hide the grid. This is the
// widest gap between the sizes of moves.
std::optional<double> grid_step(std::span<const double> closes) {
  constexpr int kMinRepeats = 4;
  const double rounding = 1e-12 * closes.front();
  std::vector<double> sizes(closes.size() - 1);
  for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = std::abs(closes[i + 1] - closes[i]);
  std::ranges::sort(sizes);
  const auto count = static_cast<int>(sizes.size());
  const auto still = static_cast<int>(std::ranges::upper_bound(sizes, rounding) - sizes.begin());
  if (still == count) return std::nullopt;

  int repeats = 0;
  for (int i = 1; i < count; ++i) repeats += sizes[i] - sizes[i - 1] <= rounding ? 1 : 0;
  if (repeats < kMinRepeats) return 0;

  // A gap that many moves fall short of is a valley between modes, and the grid lies below it.
  for (std::span<const double> below = sizes;;) {
    const double gap = widest_gap(below, still);
    const auto shorter = std::ranges::lower_bound(below, 0.75 * gap) - below.begin();
    if (shorter - still <= count / 10) return gap;
    below = below.first(shorter);
  }
}

// The step at each close, as a log return.
std::vector<double> grid_steps(std::span<const double> closes) {
  std::vector<double> steps(closes.size());
  const std::size_t blocks = std::max<std::size_t>(closes.size() / kBlockBars, 1);
  std::optional<double> step;
  std::size_t done = 0;
  for (std::size_t block = 0; block < blocks; ++block) {
    const std::size_t begin = closes.size() * block / blocks;
    const std::size_t end = closes.size() * (block + 1) / blocks;
    // A block in which nothing moves takes the step before it, or else the one after.
    if (const auto own = grid_step(closes.subspan(begin, end - begin))) step = own;
    for (; step && done < end; ++done) steps[done] = std::log1p(*step / closes[done]);
  }
  return steps;
}

}  // namespace

std::vector<double> tick_blur(std::span<const double> closes, std::uint64_t seed, Blur kind) {
  if (closes.size() < 2) return std::vector<double>(closes.size());
  std::vector<double> blur = grid_steps(closes);
  std::vector<double> sorted = blur;
  std::ranges::sort(sorted);
  const double least = kind == Blur::kEven ? sorted[sorted.size() * 39 / 40] : 0;
  const Random random = Random(seed, Stream::kSilverman).fork(2);
  for (std::size_t at = 0; at < blur.size(); ++at) {
    blur[at] = std::max(blur[at], least) * kNoiseSteps / std::numbers::sqrt2 * random.normal(0, at);
  }
  return blur;
}

}  // namespace ml
