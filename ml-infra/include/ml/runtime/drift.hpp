#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include <ml/base/market/market.hpp>

namespace ml::runtime {

// A feature drifts when its mean over about 64 bars is three training deviations out.
class Drift {
 public:
  explicit Drift(std::size_t features) : means_(features, Average::exponential(64)) {}

  // Takes a bar's features, and returns the one that is furthest out, or -1 if none is far. Each is
  // normalised by the first of `fits` that shows it.
  int update(std::span<const float> features, std::span<const MarketFit> fits) {
    int furthest = -1;
    double most = 3;
    for (int feature = 0; feature < std::ssize(features); ++feature) {
      Average& mean = means_[feature];
      const auto sees = [feature](const MarketFit& fit) {
        return fit.normalizer.scale[feature] != 0;
      };
      const auto fit = std::ranges::find_if(fits, sees);
      const double distance = std::abs(
          mean.update(fit == fits.end() ? 0 : fit->normalizer.apply(feature, features[feature])));
      if (distance <= most || !mean.ready()) continue;
      most = distance;
      furthest = feature;
    }
    return furthest;
  }

  void serialize(auto& archive) { archive(means_); }

 private:
  std::vector<Average> means_;
};

}  // namespace ml::runtime
