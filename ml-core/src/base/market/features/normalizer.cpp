#include <ml/base/market/features/normalizer.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace ml {

Normalizer Normalizer::fit(const FeatureTable& features, Span span) {
  return fit(std::array{FeatureRows{&features, span}});
}

Normalizer Normalizer::fit(std::span<const FeatureRows> parts) {
  // Welford's method, a row at a time.
  const int width = parts.front().table->width;
  std::vector<double> means(width);
  std::vector<double> squares(width);
  double rows = 0;
  for (const auto& [table, span] : parts) {
    for (std::int64_t bar = span.begin; bar < span.end; ++bar) {
      const std::span<const float> row = table->row(bar);
      const double weight = 1 / ++rows;
      for (int i = 0; i < width; ++i) {
        const double distance = row[i] - means[i];
        means[i] += distance * weight;
        squares[i] += distance * (row[i] - means[i]);
      }
    }
  }

  Normalizer fitted;
  for (int i = 0; i < width; ++i) {
    const double deviation = std::sqrt(squares[i] / rows);
    const bool constant = deviation <= (1e-6 * std::abs(means[i])) + 1e-12;
    fitted.mean.push_back(static_cast<float>(means[i]));
    fitted.scale.push_back(constant ? 0 : static_cast<float>(1 / deviation));
  }
  return fitted;
}

}  // namespace ml
