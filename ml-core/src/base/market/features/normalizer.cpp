#include <ml/base/market/features/normalizer.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace ml {

Normalizer Normalizer::fit(const FeatureTable& features, Span span) {
  // Welford's method, a row at a time.
  std::vector<double> means(features.width);
  std::vector<double> squares(features.width);
  for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
    const std::span<const float> row = features.row(bar);
    const double weight = 1 / static_cast<double>(bar - span.begin + 1);
    for (int i = 0; i < features.width; ++i) {
      const double distance = row[i] - means[i];
      means[i] += distance * weight;
      squares[i] += distance * (row[i] - means[i]);
    }
  }
  Normalizer fitted;
  for (int i = 0; i < features.width; ++i) {
    const double deviation = std::sqrt(squares[i] / static_cast<double>(span.size()));
    const bool constant = deviation <= (1e-6 * std::abs(means[i])) + 1e-12;
    fitted.mean.push_back(static_cast<float>(means[i]));
    fitted.scale.push_back(constant ? 0 : static_cast<float>(1 / deviation));
  }
  return fitted;
}

float Normalizer::apply(int feature, float raw) const {
  return std::clamp((raw - mean[feature]) * scale[feature], -kClip, kClip);
}

}  // namespace ml
