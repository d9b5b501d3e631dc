#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <ml/base/market/data/bars.hpp>

namespace ml {

// What tells one result from another. A rerun that agrees in both is no new look.
struct LookId {
  std::string model;  // a hash of the weights
  std::string terms;  // and one of the settings and the span; empty where they are unknown

  auto operator<=>(const LookId&) const = default;
};

// One result that was seen, and enough of its bars to know them again.
struct Look {
  LookId id;
  std::vector<std::pair<std::int64_t, double>> probes;  // a time, and the close of the bar there

  static Look at(std::span<const Bar> bars, LookId id);
  bool operator==(const Look&) const = default;

  // Whether these are some of its bars, also in a longer file, resampled or adjusted anew. One
  // without probes may have seen any. `interval_s` is their typical one.
  bool saw(std::span<const Bar> bars, double interval_s) const;
};

}  // namespace ml
