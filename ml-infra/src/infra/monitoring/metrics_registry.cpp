#include "infra/monitoring/metrics_registry.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include <absl/strings/ascii.h>

namespace ml::monitoring {
namespace {

bool is_plain(std::string_view name) {
  const auto is_allowed = [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("_./-").find(letter) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= MetricsRegistry::kMaxNameLength &&
         std::ranges::all_of(name, is_allowed);
}

}  // namespace

void MetricsRegistry::set_run_info(RunInfo run_info) {
  const std::scoped_lock lock(mutex_);
  current_.run_info = std::move(run_info);
}

int MetricsRegistry::add_worker(std::int64_t resumed_from_step) {
  const std::scoped_lock lock(mutex_);
  int worker = 0;
  while (current_.workers.contains(worker)) ++worker;
  current_.workers[worker].progress.steps = resumed_from_step;
  return worker;
}

void MetricsRegistry::update(int worker, const Progress& progress,
                             const std::map<std::string, double>& metrics, bool healthy) {
  const std::scoped_lock lock(mutex_);
  WorkerState& state = current_.workers.at(worker);
  const std::int64_t steps = std::max<std::int64_t>(progress.steps - state.progress.steps, 0);
  const double seconds = progress.seconds - state.progress.seconds;
  // At a resumed training's first report, it is not known how long the steps before it took.
  const bool is_timed = state.progress.steps == 0 || state.progress.seconds > 0;
  if (is_timed && seconds > 0) state.steps_per_s = static_cast<double>(steps) / seconds;
  current_.steps += steps;
  state.progress = progress;
  state.healthy = healthy;
  state.reported_at = std::chrono::system_clock::now();
  for (const auto& [name, value] : metrics) {
    const bool has_room = state.metrics.size() < kMaxMetrics || state.metrics.contains(name);
    if (has_room && is_plain(name)) state.metrics[name] = value;
  }
}

void MetricsRegistry::remove_worker(int worker) {
  const std::scoped_lock lock(mutex_);
  current_.workers.erase(worker);
  ++current_.ended_trainings;
}

void MetricsRegistry::count_failed_post() {
  const std::scoped_lock lock(mutex_);
  ++current_.failed_posts;
}

Snapshot MetricsRegistry::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

}  // namespace ml::monitoring
