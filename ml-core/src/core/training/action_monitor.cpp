#include <ml/core/training/detail/action_monitor.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/tensor/state.hpp>

namespace ml {
namespace {

constexpr int kIntervalsToCollapse = 5;
constexpr double kCollapsedShare = 0.99;

}  // namespace

ActionMonitor::ActionMonitor(std::vector<int> branches) : branches_(std::move(branches)) {}

void ActionMonitor::inspect(const at::Tensor& action, const at::Tensor& mask, Metrics& metrics,
                            Diagnosis& diagnosis) {
  const at::Tensor actions = action.cpu().to(at::kInt);
  const at::Tensor masks = mask.cpu();
  const auto taken = actions.accessor<int, 2>();
  const auto legal = masks.accessor<std::uint8_t, 2>();
  const std::int64_t rows = actions.size(0);

  for (int branch = 0; branch < std::ssize(branches_); ++branch) {
    std::vector<double> counts(branches_[branch]);
    for (std::int64_t row = 0; row < rows; ++row) ++counts.at(taken[row][branch]);
    for (int choice = 0; choice < branches_[branch]; ++choice) {
      metrics[concat("action_share.", branch, ".", choice)] =
          counts[choice] / static_cast<double>(rows);
    }
  }

  std::vector<double> free_choices(branches_.front());
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::uint8_t* flags = legal[row].data();
    if (std::count(flags, flags + branches_.front(), 0) < branches_.front() - 1) {
      ++free_choices[taken[row][0]];
    }
  }
  const auto most = std::ranges::max_element(free_choices);
  const auto favourite = static_cast<int>(most - free_choices.begin());
  if (std::exchange(favourite_, favourite) != favourite) streak_ = 0;
  const double all = std::reduce(free_choices.begin(), free_choices.end());
  streak_ = *most > kCollapsedShare * all ? streak_ + 1 : 0;
  if (streak_ < kIntervalsToCollapse || std::exchange(warned_, true)) return;
  diagnosis.warnings.push_back(
      concat("the policy has collapsed onto one action: its first branch takes action ", favourite,
             " whatever it sees. Either nothing else pays, or it explores too little"));
}

void ActionMonitor::declare(State& state) {
  state.add("favourite", favourite_);
  state.add("streak", streak_);
  state.add("warned", warned_);
}

}  // namespace ml
