#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <ml/base/market/execution/target.hpp>

namespace ml::runtime {

enum class Combine : std::uint8_t {
  kVote,  // the exposure with the most weight; of several, the one between them nearest to flat
  kMean,  // the weighted mean
};
inline constexpr std::array<std::string_view, 2> kCombineNames = {"vote", "mean"};

struct Consensus {
  double exposure = 0;
  std::optional<Target>
      target;  // of the heaviest member that voted for this exposure, or asked for the mean
  float confidence = 0;    // the weighted mean, in which members on another side count as 0
  float disagreement = 0;  // the weighted deviation of the exposures, from 0 to 1
};

// There is a weight above 0 for each target.
Consensus combine(std::span<const Target> targets, std::span<const double> weights, Combine rule);

}  // namespace ml::runtime
