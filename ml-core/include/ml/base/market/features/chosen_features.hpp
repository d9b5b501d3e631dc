#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/features/features.hpp>

// The features that FeatureOptions add and leave out.
namespace ml {

// The 42 of the market, the user's own, and then the slow returns.
std::vector<std::string> feature_names(std::span<const std::string> extra_names,
                                       const FeatureOptions& options);

// The places in `names` that features.exclude matches. A pattern that matches none is an error.
Result<std::vector<int>> excluded_features(std::span<const std::string> names,
                                           const FeatureOptions& options);

// How many bars must have passed before every feature has its whole window.
int warmup_bars(const FeatureOptions& options);

// The returns of features.returns_over, for a stream of bars. They are scaled like return_over_60.
class SlowReturns {
 public:
  explicit SlowReturns(const FeatureOptions& options);

  int size() const { return static_cast<int>(horizons_.size()); }

  // `market` holds the 42 features of the same bar. Writes size() numbers, and does not allocate.
  void update(const Bar& bar, std::span<const float> market, std::span<float> returns);

  void serialize(auto& archive) {
    if (size() > 0) archive(seen_, log_closes_);
  }

 private:
  std::vector<int> horizons_;
  std::vector<double> log_closes_;  // a ring
  std::uint64_t seen_ = 0;
};

// The table with the slow returns as further columns.
FeatureTable with_slow_returns(const FeatureTable& table, std::span<const Bar> bars,
                               const FeatureOptions& options);

}  // namespace ml
