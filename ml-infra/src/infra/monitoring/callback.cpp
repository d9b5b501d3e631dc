#include "infra/monitoring/callback.hpp"

#include <algorithm>
#include <condition_variable>
#include <utility>

#include <absl/time/clock.h>

#include <ml/base/build.hpp>
#include <ml/base/market/data/bars.hpp>

#include "infra/text/json.hpp"

namespace ml::monitoring {
namespace {

using std::chrono::microseconds;

constexpr int kCallbackVersion = 1;
constexpr std::chrono::milliseconds kFirstBackoff(100);  // it doubles

microseconds from_seconds(double seconds) {
  return std::chrono::round<microseconds>(std::chrono::duration<double>(seconds));
}

// False if a stop cut it short.
bool sleep_for(microseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

bool is_transient(const Reply& reply) {
  return reply.status == 0 || reply.status == 408 || reply.status == 429 || reply.status >= 500;
}

// The body of a post, which `sequence` counts from 0.
Json status_json(const Snapshot& snapshot, std::int64_t sequence, const char* status) {
  Json workers = Json::array();
  for (const auto& [number, state] : snapshot.workers) {
    workers.push_back({{"worker", number},
                       {"steps", state.progress.steps},
                       {"planned_steps", state.progress.planned_steps},
                       {"seconds", state.progress.seconds},
                       {"steps_per_s", or_null(state.steps_per_s)},
                       {"best_validation", or_null(state.progress.best_validation)},
                       {"healthy", state.healthy},
                       {"metrics", state.metrics}});
  }
  return {{"version", kCallbackVersion},
          {"mltrade", kVersion},
          {"sequence", sequence},
          {"time", format_time(absl::ToUnixSeconds(absl::Now()) * kNanosPerSecond)},
          {"status", status},
          {"command", snapshot.run_info.command},
          {"model", snapshot.run_info.model},
          {"run", snapshot.run_info.folder.string()},
          {"device", snapshot.run_info.device},
          {"steps", snapshot.steps},
          {"ended_trainings", snapshot.ended_trainings},
          {"workers", workers}};
}

const char* status_of(const Status& outcome) {
  if (outcome.ok()) return "completed";
  return kind_of(outcome) == ErrorKind::kStopped ? "stopped" : "failed";
}

}  // namespace

Callback::Callback(std::string url, MonitorOptions options,
                   std::shared_ptr<MetricsRegistry> registry)
    : url_(std::move(url)),
      options_(std::move(options)),
      registry_(std::move(registry)),
      thread_([this](const std::stop_token& stop) { post_progress(stop); }) {}

std::optional<std::string> Callback::take_warning() {
  const std::scoped_lock lock(warning_mutex_);
  return std::exchange(warning_, std::nullopt);
}

// A `summary_json` that is empty, or no JSON, becomes null.
std::optional<std::string> Callback::finish(const Status& outcome, std::string_view summary_json) {
  thread_.request_stop();
  thread_.join();
  Json json = status_json(registry_->snapshot(), sequence_, status_of(outcome));
  json["message"] = outcome.ok() ? Json() : Json(message_of(outcome));
  const Json summary = Json::parse(summary_json, nullptr, /*allow_exceptions=*/false);
  json["summary"] = summary.is_discarded() ? Json() : summary;
  const Reply reply =
      deliver(dump(json), Clock::now() + from_seconds(options_.callback_final_wait_s), {});
  if (reply.is_success()) return std::nullopt;
  return "the callback endpoint did not take the final status: " + reply.message;
}

void Callback::post_progress(const std::stop_token& stop) {
  bool has_warned = false;
  do {
    const std::string body = dump(status_json(registry_->snapshot(), sequence_++, "running"));
    const Reply reply = deliver(body, Clock::time_point::max(), stop);
    if (reply.is_success() || stop.stop_requested()) continue;
    if (!std::exchange(has_warned, true)) {
      const std::scoped_lock lock(warning_mutex_);
      warning_ = concat("the callback endpoint did not take the progress: ", reply.message,
                        "; the run goes on, and so do the posts");
    }
    registry_->count_failed_post();
  } while (sleep_for(from_seconds(options_.callback_interval_s), stop));
}

Reply Callback::deliver(const std::string& body, Clock::time_point deadline,
                        const std::stop_token& stop) const {
  const auto time_left = [&] { return std::chrono::floor<microseconds>(deadline - Clock::now()); };
  for (int retries = 0;; ++retries) {
    Reply reply =
        post(url_, body, std::min(from_seconds(options_.callback_timeout_s), time_left()), stop);
    const microseconds backoff = kFirstBackoff * (1 << retries);
    if (!is_transient(reply) || retries == options_.callback_retries || backoff >= time_left() ||
        !sleep_for(backoff, stop)) {
      return reply;
    }
  }
}

}  // namespace ml::monitoring
