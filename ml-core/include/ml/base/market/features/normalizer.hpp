#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <ml/base/market/data/spans.hpp>
#include <ml/base/market/features/features.hpp>

namespace ml {

// Some rows of a table.
struct FeatureRows {
  const FeatureTable* table = nullptr;
  Span span;
};

// normalised = (raw - mean) * scale, kept within kClip of 0.
struct Normalizer {
  static constexpr float kClip = 5;

  std::vector<float> mean;
  std::vector<float> scale;  // 0 for a feature that was constant: nothing was learned about it

  bool operator==(const Normalizer&) const = default;

  // Reads only the rows of `span`.
  static Normalizer fit(const FeatureTable& features, Span span);
  // The same for the rows of several tables of one width, pooled.
  static Normalizer fit(std::span<const FeatureRows> parts);

  float apply(int feature, float raw) const {
    return std::clamp((raw - mean[feature]) * scale[feature], -kClip, kClip);
  }
};

}  // namespace ml
