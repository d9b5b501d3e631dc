#include "infra/monitoring/board.hpp"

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
  return !name.empty() && name.size() <= Board::kLongestName &&
         std::ranges::all_of(name, is_allowed);
}

}  // namespace

void Board::set_subject(Subject subject) {
  const std::scoped_lock lock(mutex_);
  now_.subject = std::move(subject);
}

int Board::add_worker(std::int64_t resumed_from_step) {
  const std::scoped_lock lock(mutex_);
  int worker = 0;
  while (now_.workers.contains(worker)) ++worker;
  now_.workers[worker].progress.steps = resumed_from_step;
  return worker;
}

void Board::update(int worker, const Progress& progress,
                   const std::map<std::string, double>& metrics, bool healthy) {
  const std::scoped_lock lock(mutex_);
  WorkerState& state = now_.workers.at(worker);
  const std::int64_t steps = std::max<std::int64_t>(progress.steps - state.progress.steps, 0);
  const double seconds = progress.seconds - state.progress.seconds;
  // At a resumed training's first report, it is not known how long the steps before it took.
  const bool is_timed = state.progress.steps == 0 || state.progress.seconds > 0;
  if (is_timed && seconds > 0) state.steps_per_s = static_cast<double>(steps) / seconds;
  now_.steps += steps;
  state.progress = progress;
  state.healthy = healthy;
  state.heard_at = std::chrono::system_clock::now();
  for (const auto& [name, value] : metrics) {
    const bool has_room = state.metrics.size() < kMaxMetrics || state.metrics.contains(name);
    if (has_room && is_plain(name)) state.metrics[name] = value;
  }
}

void Board::remove_worker(int worker) {
  const std::scoped_lock lock(mutex_);
  now_.workers.erase(worker);
  ++now_.ended_trainings;
}

void Board::count_failed_post() {
  const std::scoped_lock lock(mutex_);
  ++now_.failed_posts;
}

Snapshot Board::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return now_;
}

}  // namespace ml::monitoring
