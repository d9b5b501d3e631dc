#include "base/verdict/cost_curve.hpp"

#include <algorithm>

namespace ml {
namespace {

double slope(const CostPoint& from, const CostPoint& to) {
  return (to.net_log_return - from.net_log_return) / (to.multiple - from.multiple);
}

}  // namespace

std::optional<double> multiple_at(std::span<const CostPoint> curve, double level) {
  const auto pays = [&](std::size_t point) { return curve[point].net_log_return > level; };
  std::size_t left = std::ranges::find(curve, 1.0, &CostPoint::multiple) - curve.begin();
  while (left > 0 && !pays(left)) --left;
  if (!pays(left)) return 0;
  while (left + 2 < curve.size() && pays(left + 1)) ++left;
  const double fall = -slope(curve[left], curve[left + 1]);
  if (fall <= 0) return std::nullopt;
  return curve[left].multiple + ((curve[left].net_log_return - level) / fall);
}

}  // namespace ml
