#include "dqn/monitor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

namespace ml::dqn {
namespace {

constexpr std::int64_t kUpdatesPerInspection = 500;
constexpr std::int64_t kUpdatesPerDeadUnitCount = 1000;

// Times what the rewards could add up to.
constexpr double kWarningSize = 2;
constexpr double kDivergedSize = 10;

struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) {
    ++count;
    sum += value;
    squares += value * value;
  }
  double mean() const { return sum / count; }
  double deviation() const {
    return std::sqrt(std::max((squares / count) - (mean() * mean()), 0.0));
  }
};

// Of host tensors. Returns the greedy actions.
at::Tensor add_q_metrics(const at::Tensor& scores, const at::Tensor& mask,
                         const std::vector<int>& branches, Metrics& metrics) {
  const std::int64_t rows = scores.size(0);
  at::Tensor actions = at::zeros({rows, std::ssize(branches)}, at::kInt);
  const auto q = scores.accessor<float, 2>();
  const auto legal = mask.accessor<std::uint8_t, 2>();
  auto chosen = actions.accessor<int, 2>();
  Moments best;
  Moments gap;
  for (int branch = 0, first = 0; branch < std::ssize(branches); first += branches[branch++]) {
    std::vector<Moments> each(branches[branch]);
    for (std::int64_t row = 0; row < rows; ++row) {
      float top = -INFINITY;
      float second = -INFINITY;
      for (int choice = 0; choice < branches[branch]; ++choice) {
        const float value = q[row][first + choice];
        each[choice].add(value);
        if (legal[row][first + choice] == 0) continue;
        if (value > top) chosen[row][branch] = choice;
        second = std::max(second, std::min(top, value));
        top = std::max(top, value);
      }
      best.add(top);
      if (second > -INFINITY) gap.add(top - second);
    }
    for (int choice = 0; choice < branches[branch]; ++choice) {
      metrics[concat("q.", branch, ".", choice)] = each[choice].mean();
    }
  }
  metrics["q_mean"] = best.mean();
  metrics["q_deviation"] = best.deviation();
  if (gap.count > 0) metrics["action_gap"] = gap.mean();
  return actions;
}

// The largest reward, and the counts of weights and gradients that are not finite.
at::Tensor summary(const LearnerSetup& setup) {
  const auto count_nonfinite = [](const at::Tensor& values) {
    return (values * 0).ne(0).sum(at::kFloat);
  };
  return at::stack({setup.batch.reward.abs().max(), count_nonfinite(setup.online),
                    count_nonfinite(setup.gradient)});
}

}  // namespace

Monitor::Monitor(LearnerSetup setup, float typical_reward, double horizon)
    : setup_(std::move(setup)),
      actions_(setup_.network.shape().branches),
      horizon_(horizon),
      largest_reward_(typical_reward) {
  // This also loads every kernel that inspect() needs, which would otherwise stall training.
  const Snapshot first = take_snapshot();
  deferred(setup_.online.device(), [&] {
    Metrics unused;
    first_size_ = scores(first, &unused).abs().max().item<double>();
  })();
}

Monitor::Snapshot Monitor::take_snapshot() const {
  const Batch& batch = setup_.batch;
  const at::Tensor summarized = summary(setup_);  // first, for the memory's peak
  return {setup_.online.clone(), batch.next_state.clone(), batch.next_regime.clone(),
          batch.next_mask.clone(), summarized};
}

// On the host. A unit is dead if no row of the batch makes it fire.
at::Tensor Monitor::scores(const Snapshot& snapshot, Metrics* dead_units) const {
  std::vector<at::Tensor> peaks;
  const auto watch = [&](std::size_t /*stage*/, const at::Tensor& activations) {
    if (dead_units != nullptr) peaks.push_back(activations.amax(0));
    return activations;
  };
  at::Tensor found =
      read_back(setup_.network.scores({snapshot.online, snapshot.state, snapshot.regime}, watch));
  if (dead_units != nullptr) {
    (*dead_units)["dead_units"] = at::cat(peaks).cpu().eq(0).mean(at::kDouble).item<double>();
  }
  return found;
}

Step Monitor::inspect(std::int64_t updates, Metrics& metrics) {
  const auto is_due = [&](std::int64_t period) {
    return inspected_ < 0 || updates / period > inspected_ / period;
  };
  if (updates == 0 || !is_due(kUpdatesPerInspection)) return [] {};
  const bool counts_dead_units = is_due(kUpdatesPerDeadUnitCount);
  inspected_ = updates;
  return deferred(setup_.online.device(), [this, seen = take_snapshot(), counts_dead_units,
                                           &metrics] { report(seen, counts_dead_units, metrics); });
}

void Monitor::report(const Snapshot& snapshot, bool counts_dead_units, Metrics& metrics) {
  const at::Tensor q = scores(snapshot, counts_dead_units ? &metrics : nullptr);
  const at::Tensor mask = snapshot.mask.cpu();
  actions_.inspect(add_q_metrics(q, mask, setup_.network.shape().branches, metrics), mask, metrics,
                   diagnosis_);
  const at::Tensor found = snapshot.summary.cpu();
  largest_reward_ = std::max(largest_reward_, found[0].item<double>());
  metrics["nonfinite_weights"] = found[1].item<double>();
  metrics["nonfinite_gradients"] = found[2].item<double>();
  check_divergence(std::hypot(metrics["q_mean"], metrics["q_deviation"]));
}

void Monitor::check_divergence(double size) {
  const double bound = horizon_ * largest_reward_;
  const double excess = (size - first_size_) / bound;
  diagnosis_.diverged = diagnosis_.diverged || excess > kDivergedSize;
  if (excess <= kWarningSize || std::exchange(warned_, true)) return;
  diagnosis_.warnings.push_back(
      concat("Q is diverging: its values are near ", static_cast<float>(size),
             ", but the rewards seen add up to at most ", static_cast<float>(bound),
             "; lower dqn.learning_rate, dqn.target_rate or dqn.gamma"));
}

void Monitor::declare(State& state) {
  state.add_part("actions", actions_);
  state.add_part("diagnosis", diagnosis_);
  state.add("largest_reward", largest_reward_);
  state.add("first_size", first_size_);
  state.add("looked", inspected_);
  state.add("warned", warned_);
}

}  // namespace ml::dqn
