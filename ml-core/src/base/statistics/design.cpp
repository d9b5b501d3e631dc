#include "base/statistics/design.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

namespace ml {
namespace {

using Column = std::array<float, kBlockRows>;

// A block's part of `values`, with 0 past their end.
Column part_of(std::span<const float> values, std::int64_t block) {
  Column part{};
  const std::span<const float> rest = values.subspan(block * kBlockRows);
  std::copy_n(rest.begin(), std::min(rest.size(), part.size()), part.begin());
  return part;
}

}  // namespace

Design::Design(std::span<const float> inputs, int width)
    : rows_(std::ssize(inputs) / width), width_(width) {
  std::vector<int> changes(width);
  std::vector<double> sums(width);
  for (std::int64_t row = 0; row < rows_; ++row) {
    const float* own = &inputs[row * width];
    for (int input = 0; input < width; ++input) {
      sums[input] += own[input];
      changes[input] += own[input] == inputs[input] ? 0 : 1;
    }
  }
  for (int input = 0; input < width; ++input) {
    if (changes[input] == 0) continue;
    kept_.push_back(input);
    means_.push_back(sums[input] / static_cast<double>(rows_));
  }
  values_.resize(blocks() * columns() * kBlockRows);
  float* column = values_.data();
  for (std::int64_t first = 0; first < rows_; first += kBlockRows) {
    const std::int64_t count = std::min<std::int64_t>(kBlockRows, rows_ - first);
    for (int at = 0; at < ones(); ++at, column += kBlockRows) {
      for (std::int64_t row = 0; row < count; ++row)
        column[row] = static_cast<float>(inputs[((first + row) * width) + kept_[at]] - means_[at]);
    }
    std::fill_n(std::exchange(column, column + kBlockRows), count, 1.0F);
  }
}

std::vector<float> Design::times(std::span<const double> weights) const {
  const std::vector<float> narrow(weights.begin(), weights.end());
  std::vector<float> products(blocks() * kBlockRows);
  for (std::int64_t at = 0; at < blocks(); ++at)
    combine_columns(block(at), narrow, &products[at * kBlockRows]);
  products.resize(rows_);
  return products;
}

RegressionMoments Design::moments(std::span<const float> target, std::span<const float> factors,
                                  std::span<const float> extra) const {
  // The target is one more column, and only the lower triangle is summed.
  const std::size_t inputs = columns() + (extra.empty() ? 0 : 1);
  const std::size_t width = inputs + 1;
  std::vector<float> x(width * kBlockRows);
  std::vector<double> lower(width * width);
  Column ones;
  ones.fill(1);
  for (std::int64_t at = 0; at < blocks(); ++at) {
    const Column by = factors.empty() ? ones : part_of(factors, at);
    float* column = x.data();
    for (const float* own = block(at); own < block(at) + (std::int64_t{columns()} * kBlockRows);
         own += kBlockRows)
      column =
          std::ranges::transform(by, std::span(own, kBlockRows), column, std::multiplies()).out;
    if (!extra.empty()) column = std::ranges::copy(part_of(extra, at), column).out;
    std::ranges::copy(part_of(target, at), column);
    for (std::size_t a = 0; a < width; ++a)
      add_products(&x[a * kBlockRows], x.data(), std::span(lower).subspan(a * width, a + 1));
  }
  for (double& sum : lower) sum /= static_cast<double>(rows_);
  RegressionMoments moments{.rows = rows_, .target_variance = lower.back()};
  for (std::size_t a = 0; a < inputs; ++a) {
    moments.with_target.push_back(lower[(inputs * width) + a]);
    for (std::size_t b = 0; b < inputs; ++b)
      moments.covariances.push_back(lower[(std::max(a, b) * width) + std::min(a, b)]);
  }
  return moments;
}

std::vector<double> Design::products_with(std::span<const float> target) const {
  std::vector<double> means(columns());
  for (std::int64_t at = 0; at < blocks(); ++at)
    add_products(part_of(target, at).data(), block(at), means);
  for (double& sum : means) sum /= static_cast<double>(rows_);
  return means;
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
