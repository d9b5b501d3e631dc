#include <ml/runtime/ensemble.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ml::runtime {
namespace {

constexpr int kFlat = static_cast<int>(Exposure::kFlat);
constexpr double kRounding = 1e-9;  // of shares of the weight, within which they tie

using Shares = std::array<double, kExposures>;

Exposure most_voted(const Shares& shares) {
  const double most = std::ranges::max(shares) - kRounding;
  int lowest = 0;
  int highest = kExposures - 1;
  while (shares.at(lowest) < most) ++lowest;
  while (shares.at(highest) < most) --highest;
  return static_cast<Exposure>(std::clamp(kFlat, lowest, highest));
}

}  // namespace

Consensus combine(std::span<const Target> targets, std::span<const double> weights, Combine rule) {
  const double total = std::reduce(weights.begin(), weights.end());
  Shares shares{};
  double mean = 0;
  for (std::size_t member = 0; member < targets.size(); ++member) {
    const double exposure = targets[member].exposure;
    shares.at(static_cast<int>(nearest_exposure(exposure))) += weights[member] / total;
    mean += exposure * weights[member] / total;
  }

  const bool votes = rule == Combine::kVote;
  const FactoredAction nearest{votes ? most_voted(shares) : nearest_exposure(mean)};
  const double level = share_of(nearest.exposure);
  Consensus consensus{.exposure = votes || std::abs(mean - level) < kRounding ? level : mean};
  double heaviest = 0;
  double confidence = 0;
  double variance = 0;
  for (std::size_t member = 0; member < targets.size(); ++member) {
    const Target& target = targets[member];
    const FactoredAction action = target.nearest_action();
    const double share = weights[member] / total;
    variance += share * std::pow(target.exposure - mean, 2);
    if (action.plain() == nearest.plain()) confidence += share * target.confidence;
    const bool agrees =
        votes ? action.exposure == nearest.exposure : std::abs(target.exposure - mean) < kRounding;
    if (!agrees || share <= heaviest) continue;
    heaviest = share;
    consensus.target = target;
  }
  consensus.confidence = static_cast<float>(confidence);
  consensus.disagreement =
      variance < kRounding * kRounding ? 0 : static_cast<float>(std::sqrt(variance));
  return consensus;
}

}  // namespace ml::runtime
