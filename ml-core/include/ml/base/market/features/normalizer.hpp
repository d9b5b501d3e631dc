#pragma once

#include <vector>

#include <ml/base/market/data/spans.hpp>
#include <ml/base/market/features/features.hpp>

namespace ml {

// normalised = (raw - mean) * scale, kept within kClip of 0.
struct Normalizer {
  static constexpr float kClip = 5;

  std::vector<float> mean;
  std::vector<float> scale;  // 0 for a feature that was constant: nothing was learned about it

  bool operator==(const Normalizer&) const = default;

  // Reads only the rows of `span`.
  static Normalizer fit(const FeatureTable& features, Span span);

  float apply(int feature, float raw) const;
};

}  // namespace ml
