#include "base/statistics/design.hpp"

#include <algorithm>
#include <numeric>

namespace ml {
namespace {

// Sums are in fp32 over this many rows, which vectorises, and in fp64 beyond.
constexpr std::int64_t kBlockRows = 256;

void add_multiple(float factor, const float* values, int count, float* sums) {
  for (int at = 0; at < count; ++at) sums[at] += factor * values[at];
}

// The mean over the rows of the `size` numbers that add(row, sums) adds.
std::vector<double> mean_over(std::int64_t rows, std::size_t size, const auto& add) {
  std::vector<double> means(size);
  std::vector<float> sums(size);
  for (std::int64_t first = 0; first < rows; first += kBlockRows) {
    std::ranges::fill(sums, 0.0F);
    for (std::int64_t row = first; row < std::min(first + kBlockRows, rows); ++row)
      add(row, sums.data());
    for (std::size_t at = 0; at < size; ++at) means[at] += sums[at] / static_cast<double>(rows);
  }
  return means;
}

}  // namespace

Design::Design(std::span<const float> inputs, int width)
    : rows_(std::ssize(inputs) / width), width_(width) {
  std::vector<int> changes(width);
  const std::vector<double> means = mean_over(rows_, width, [&](std::int64_t row, float* sums) {
    const float* own = &inputs[row * width];
    add_multiple(1, own, width, sums);
    for (int input = 0; input < width; ++input)
      changes[input] += own[input] == inputs[input] ? 0 : 1;
  });
  for (int input = 0; input < width; ++input) {
    if (changes[input] == 0) continue;
    kept_.push_back(input);
    means_.push_back(means[input]);
  }
  values_.resize(rows_ * columns(), 1);
  for (std::int64_t row = 0; row < rows_; ++row) {
    for (int column = 0; column < ones(); ++column) {
      values_[(row * columns()) + column] =
          static_cast<float>(inputs[(row * width) + kept_[column]] - means_[column]);
    }
  }
}

std::vector<float> Design::times(std::span<const double> weights) const {
  const std::vector<float> narrow(weights.begin(), weights.end());
  std::vector<float> products(rows_);
  for (std::int64_t at = 0; at < rows_; ++at)
    products[at] = std::transform_reduce(narrow.begin(), narrow.end(), row(at), 0.0F);
  return products;
}

RegressionMoments Design::moments(std::span<const float> target, std::span<const float> factors,
                                  std::span<const float> extra) const {
  // The target is one more column, and only the lower triangle is summed.
  const int inputs = columns() + (extra.empty() ? 0 : 1);
  const int width = inputs + 1;
  std::vector<float> x(width);
  const std::vector<double> lower =
      mean_over(rows_, x.size() * width, [&](std::int64_t at, float* sums) {
        const float factor = factors.empty() ? 1 : factors[at];
        std::transform(row(at), row(at) + columns(), x.begin(),
                       [factor](float value) { return factor * value; });
        if (!extra.empty()) x[columns()] = extra[at];
        x.back() = target[at];
        for (int a = 0; a < width; ++a, sums += width) add_multiple(x[a], x.data(), a + 1, sums);
      });
  RegressionMoments moments{.rows = rows_, .target_variance = lower.back()};
  for (int a = 0; a < inputs; ++a) {
    moments.with_target.push_back(lower[(inputs * width) + a]);
    for (int b = 0; b < inputs; ++b)
      moments.covariances.push_back(lower[(std::max(a, b) * width) + std::min(a, b)]);
  }
  return moments;
}

std::vector<double> Design::products_with(std::span<const float> target) const {
  return mean_over(rows_, columns(), [&](std::int64_t at, float* sums) {
    add_multiple(target[at], row(at), columns(), sums);
  });
}

std::vector<double> Design::for_inputs(std::span<const double> weights) const {
  std::vector<double> original(width_ + 1);
  original.back() = weights[ones()];
  for (int column = 0; column < ones(); ++column) {
    original[kept_[column]] = weights[column];
    original.back() -= weights[column] * means_[column];
  }
  return original;
}

}  // namespace ml
