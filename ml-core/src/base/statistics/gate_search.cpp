#include "base/statistics/gate_search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ml {
namespace {

constexpr int kGateBins = 8;
constexpr std::int64_t kQuantileRows = 4096;
// On each side of a threshold a slope needs about this many rows' worth of its column.
constexpr double kMinSideRows = 30;

}  // namespace

std::vector<double> GateSearch::cumulative_sums(const auto& term) const {
  constexpr std::int64_t kRowsInFp32 = 4096;
  const std::size_t columns = design_.columns();
  const std::size_t gates = design_.ones();
  std::vector<double> sums(gates * kGateBins * columns);
  std::vector<float> recent(sums.size());
  std::vector<float> terms(columns);
  for (std::int64_t row = 0; row < design_.rows(); ++row) {
    for (std::size_t at = 0; at < columns; ++at)
      terms[at] = term(row, design_.at(row, static_cast<int>(at)));
    for (std::size_t gate = 0; gate < gates; ++gate) {
      float* bin = &recent[((gate * kGateBins) + bins_[(row * gates) + gate]) * columns];
      for (std::size_t at = 0; at < columns; ++at) bin[at] += terms[at];
    }
    if ((row + 1) % kRowsInFp32 != 0 && row + 1 < design_.rows()) continue;
    std::ranges::transform(sums, recent, sums.begin(), std::plus());
    std::ranges::fill(recent, 0.0F);
  }
  for (std::size_t at = 0; at < sums.size(); ++at) {
    if (at / columns % kGateBins > 0) sums[at] += sums[at - columns];
  }
  return sums;
}

GateSearch::GateSearch(const Design& design) : design_(design) {
  const int gates = design.ones();
  const std::int64_t count = std::min(design.rows(), kQuantileRows);
  std::vector<float> sample(count);
  for (int gate = 0; gate < gates; ++gate) {
    // Steps of the golden ratio, since even ones could meet the same hour of every day.
    for (std::int64_t at = 0; at < count; ++at) {
      const double place = std::fmod(static_cast<double>(at) * std::numbers::phi, 1);
      sample[at] =
          design.at(static_cast<std::int64_t>(place * static_cast<double>(design.rows())), gate);
    }
    std::ranges::sort(sample);
    for (int bin = 1; bin < kGateBins; ++bin) {
      // Halfway to the next value, so that a column of few values is cut between two of them.
      const float below = sample[count * bin / kGateBins];
      const auto above = std::ranges::upper_bound(sample, below);
      thresholds_.push_back(above == sample.end() ? below : (below + *above) / 2);
    }
  }
  bins_.reserve(design.rows() * gates);
  for (std::int64_t row = 0; row < design.rows(); ++row) {
    const float* own = thresholds_.data();
    for (int gate = 0; gate < gates; ++gate, own += kGateBins - 1) {
      const auto is_passed = [value = design.at(row, gate)](float at) { return value > at; };
      bins_.push_back(
          static_cast<std::uint8_t>(std::count_if(own, own + kGateBins - 1, is_passed)));
    }
  }
  squares_ = cumulative_sums([](std::int64_t, float value) { return value * value; });
}

GateCandidate GateSearch::best_for(std::span<const float> residual, double noise_variance) const {
  const std::vector<double> products =
      cumulative_sums([&](std::int64_t row, float value) { return value * residual[row]; });
  const int columns = design_.columns();
  GateCandidate best;
  double highest = 0;
  std::vector<double> z;
  for (int gate = 0; gate < design_.ones(); ++gate) {
    for (int value = 0; value < columns; ++value) {
      const auto place = [&](int bin) { return (((gate * kGateBins) + bin) * columns) + value; };
      const double all = squares_[place(kGateBins - 1)];
      const double min_side = kMinSideRows * all / static_cast<double>(design_.rows());
      for (int bin = 0; bin + 1 < kGateBins; ++bin) {
        const double below = squares_[place(bin)];
        if (std::min(below, all - below) <= min_side) continue;
        // The t-statistic of the difference between the slopes on the two sides.
        const double excess = products[place(bin)] - (products[place(kGateBins - 1)] * below / all);
        z.push_back(std::abs(excess) / std::sqrt(noise_variance * below * (1 - (below / all))));
        if (z.back() <= highest) continue;
        highest = z.back();
        best = {value, gate, thresholds_[(gate * (kGateBins - 1)) + bin]};
      }
    }
  }
  if (!z.empty()) best.log_bayes_factor = log_bayes_factor_of(z);
  return best;
}

}  // namespace ml
