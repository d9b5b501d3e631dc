#include <ml/base/statistics/detail/correlation.hpp>

#include <algorithm>
#include <cmath>

namespace ml {

// Sums around the first value make the variance of equal values exactly 0.
double mean_of(std::span<const double> values) {
  if (values.empty()) return 0;
  double sum = 0;
  for (const double value : values) sum += value - values.front();
  return values.front() + (sum / static_cast<double>(values.size()));
}

double variance_of(std::span<const double> values) {
  const double mean = mean_of(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return values.empty() ? 0 : sum / static_cast<double>(values.size());
}

double correlation(std::span<const double> a, std::span<const double> b) {
  const std::size_t size = std::min(a.size(), b.size());
  const double mean_a = mean_of(a.first(size));
  const double mean_b = mean_of(b.first(size));
  double aa = 0;
  double bb = 0;
  double ab = 0;
  for (std::size_t i = 0; i < size; ++i) {
    aa += (a[i] - mean_a) * (a[i] - mean_a);
    bb += (b[i] - mean_b) * (b[i] - mean_b);
    ab += (a[i] - mean_a) * (b[i] - mean_b);
  }
  return aa > 0 && bb > 0 ? ab / std::sqrt(aa * bb) : 0;
}

std::vector<double> winsorized(std::vector<double> values, double share) {
  if (values.empty()) return values;
  std::vector<double> order = values;
  const auto tail = static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  const auto value_at = [&](std::ptrdiff_t place) {
    std::ranges::nth_element(order, order.begin() + place);
    return order[place];
  };
  const double low = value_at(tail);
  const double high = value_at(std::ssize(order) - 1 - tail);
  for (double& value : values) value = std::clamp(value, low, high);
  return values;
}

std::vector<double> ranks_of(std::vector<double> values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  for (double& value : values) {
    const auto first = std::ranges::lower_bound(sorted, value);
    const auto end = std::ranges::upper_bound(sorted, value);
    value = static_cast<double>((first - sorted.begin()) + (end - sorted.begin()) - 1) / 2;
  }
  return values;
}

}  // namespace ml
