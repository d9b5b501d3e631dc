#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/statistics/detail/correlation.hpp>

// What the tests for look-ahead share.
namespace ml {

// The shares of variance that no honest signal explains: of one bar's return, and of that of
// several beyond what the price's own trends account for. Those trends are measured with noise, so
// the second is raised by this much over the root of the number of windows.
inline constexpr double kMaxHonestForOneBar = 0.25 * 0.25;
inline constexpr double kMaxHonestForSeveral = 0.1;
inline constexpr double kTrendNoise = 1.2;
inline constexpr double kMinStandardErrors = 4.5;

inline constexpr std::int64_t kMaxOrigins = 30'000;  // more would cost time, and add no certainty
inline constexpr std::int64_t kMinWindows = 30;

using Indices = std::vector<std::int64_t>;

// Log returns, with the wildest clipped.
class LaterReturns {
 public:
  explicit LaterReturns(std::span<const Bar> bars) : sums_(bars.size()) {
    for (std::size_t i = 1; i < bars.size(); ++i)
      sums_[i] = std::log(bars[i].close / bars[i - 1].close);
    sums_ = winsorized(std::move(sums_), 0.005);
    variance_ = variance_of(sums_);
    memory_ = correlation(sums_, std::span(sums_).subspan(1));
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
  }

  std::int64_t size() const { return std::ssize(sums_); }

  // From the close `from` bars after each origin to the one `to` bars after it, while there is one.
  std::vector<double> after(const Indices& origins, std::int64_t from, std::int64_t to) const {
    std::vector<double> returns;
    returns.reserve(origins.size());
    for (const std::int64_t origin : origins) {
      if (origin + to < size())
        returns.push_back(sums_[origin + to] - sums_[std::max<std::int64_t>(origin + from, 0)]);
    }
    return returns;
  }

  // Between two closes, in deviations of one bar's return.
  double between(std::int64_t from, std::int64_t to) const {
    return variance_ > 0 ? (sums_[to] - sums_[from]) / std::sqrt(variance_) : 0;
  }

  // The next bar's, without what this bar's return foretells of it.
  double surprise_after(std::int64_t bar) const {
    return between(bar, bar + 1) - (memory_ * between(bar - 1, bar));
  }

  // How far the variance over `bars` is from that of a random walk with the same bounce, as a
  // share.
  double trendiness(const Indices& origins, std::int64_t bars) const {
    const auto count = static_cast<double>(bars);
    const double walk = variance_ * (count + (2 * (count - 1) * std::clamp(memory_, -0.45, 0.0)));
    return walk > 0 ? std::abs((variance_of(after(origins, 0, bars)) / walk) - 1) : 0;
  }

 private:
  std::vector<double> sums_;
  double variance_ = 0;
  double memory_ = 0;  // the correlation of one return with the next
};

}  // namespace ml
