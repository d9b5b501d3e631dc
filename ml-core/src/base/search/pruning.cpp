#include <ml/base/detail/pruning.hpp>

#include <algorithm>
#include <optional>

namespace ml {
namespace {

constexpr int kFloors = 20;
constexpr std::size_t kMinRivals = 4;

std::optional<double> best_until(std::span<const Milestone> curve, double share) {
  std::optional<double> best;
  for (const Milestone& milestone : curve) {
    if (milestone.share <= share && milestone.score > best) best = milestone.score;
  }
  return best;
}

}  // namespace

Pruner Pruner::against(std::span<const std::vector<Milestone>> finished, double quantile,
                       double after) {
  Pruner pruner;
  for (int floor = 0; floor < kFloors; ++floor) {
    const double share = after + ((1 - after) * floor / kFloors);
    std::vector<double> rivals;
    for (const std::vector<Milestone>& curve : finished) {
      if (const auto best = best_until(curve, share)) rivals.push_back(*best);
    }
    if (rivals.size() < kMinRivals) continue;
    std::ranges::sort(rivals);
    const auto rank = static_cast<std::size_t>(quantile * static_cast<double>(rivals.size() - 1));
    pruner.floors.push_back({share, rivals.at(rank)});
  }
  return pruner;
}

bool Pruner::is_hopeless(std::span<const Milestone> so_far) const {
  if (so_far.empty() || so_far.back().share >= 1) return false;
  const double share = so_far.back().share;
  const auto next = std::ranges::upper_bound(floors, share, {}, &Milestone::share);
  return next != floors.begin() && best_until(so_far, share) < std::prev(next)->score;
}

}  // namespace ml
