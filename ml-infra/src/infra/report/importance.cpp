#include "infra/report/importance.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include <absl/strings/numbers.h>

#include <ml/base/statistics/detail/correlation.hpp>

#include "infra/report/html.hpp"

namespace ml::report {
namespace {

constexpr std::size_t kMinTrials = 12;
constexpr std::size_t kQuartiles = 4;

// The indices of each group's trials, under its name.
using Groups = std::multimap<std::string, std::vector<std::size_t>>;

Groups groups_of(std::span<const std::string> values) {
  std::map<std::string, std::vector<std::size_t>> by_value;
  std::vector<double> numbers(values.size());
  bool numeric = true;
  for (std::size_t i = 0; i < values.size(); ++i) {
    by_value[values[i]].push_back(i);
    numeric = numeric && absl::SimpleAtod(values[i], &numbers[i]) && std::isfinite(numbers[i]);
  }
  if (!numeric || by_value.size() <= kQuartiles) return {by_value.begin(), by_value.end()};

  const std::vector<double> ranks = ranks_of(numbers);
  std::map<std::size_t, std::vector<std::size_t>> by_quartile;
  for (std::size_t i = 0; i < values.size(); ++i) {
    by_quartile[static_cast<std::size_t>(ranks[i]) * kQuartiles / values.size()].push_back(i);
  }
  Groups groups;
  for (const auto& [quartile, members] : by_quartile) {
    const auto [low, high] =
        std::ranges::minmax(members, {}, [&](std::size_t i) { return numbers[i]; });
    const std::string from = number(numbers[low]);
    const std::string to = number(numbers[high]);
    groups.emplace(from == to ? from : concat(from, " to ", to), members);
  }
  return groups;
}

Importance importance_of(std::span<const double> ranks, const Groups& groups) {
  const auto count = static_cast<double>(ranks.size());
  const double middle = (count - 1) / 2;
  Importance importance;
  double best_mean = -1;
  double total = 0;
  double within = 0;
  for (const auto& [name, members] : groups) {
    double mean = 0;
    for (const std::size_t i : members) mean += ranks[i] / static_cast<double>(members.size());
    for (const std::size_t i : members) {
      total += (ranks[i] - middle) * (ranks[i] - middle);
      within += (ranks[i] - mean) * (ranks[i] - mean);
    }
    if (mean > best_mean) importance.best_values = name;
    best_mean = std::max(best_mean, mean);
  }
  if (total > 0 && groups.size() > 1 && groups.size() < ranks.size()) {
    const double noise = within / (count - static_cast<double>(groups.size()));
    importance.explained = std::max(1 - (noise / (total / (count - 1))), 0.0);
  }
  return importance;
}

}  // namespace

std::vector<Importance> importances(const StudyReport& study) {
  std::vector<Importance> all;
  for (const std::string& option : study.options) {
    std::vector<double> objectives;
    std::vector<std::string> values;
    for (const Trial& trial : study.trials) {
      // An option has no value in a trial to which it does not apply.
      std::string value = trial.value_of(option);
      if (!trial.score || !std::isfinite(*trial.score) || value.empty()) continue;
      objectives.push_back(*trial.score);
      values.push_back(std::move(value));
    }
    if (objectives.size() < kMinTrials) continue;
    all.emplace_back(importance_of(ranks_of(objectives), groups_of(values))).option = option;
  }
  std::ranges::stable_sort(all, std::greater(), &Importance::explained);
  return all;
}

}  // namespace ml::report
