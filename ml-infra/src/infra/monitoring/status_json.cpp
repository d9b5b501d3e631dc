#include "infra/monitoring/status_json.hpp"

#include <cmath>

#include <absl/time/clock.h>

#include <ml/base/build.hpp>
#include <ml/base/market/data/bars.hpp>

#include "infra/text/json.hpp"

namespace ml::monitoring {
namespace {

constexpr int kFormatVersion = 1;

// A figure that is not known yet goes in as NaN, and comes out as null.
Json common_json(const Snapshot& snapshot, std::int64_t sequence, const char* status) {
  Json workers = Json::array();
  for (const auto& [number, state] : snapshot.workers) {
    workers.push_back({{"worker", number},
                       {"steps", state.progress.steps},
                       {"planned_steps", state.progress.planned_steps},
                       {"seconds", state.progress.seconds},
                       {"steps_per_s", state.steps_per_s.value_or(NAN)},
                       {"best_validation", state.progress.best_validation.value_or(NAN)},
                       {"healthy", state.healthy},
                       {"metrics", state.metrics}});
  }
  const absl::Time now = absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now()));
  return {{"version", kFormatVersion},
          {"mltrade", kVersion},
          {"sequence", sequence},
          {"time", format_time(absl::ToUnixNanos(now))},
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

std::string progress_json(const Snapshot& snapshot, std::int64_t sequence) {
  return dump(common_json(snapshot, sequence, "running"));
}

std::string final_json(const Snapshot& snapshot, std::int64_t sequence, const Status& outcome,
                       std::string_view summary_json) {
  Json json = common_json(snapshot, sequence, status_of(outcome));
  json["message"] = outcome.ok() ? Json() : Json(message_of(outcome));
  const Json summary = Json::parse(summary_json, nullptr, /*allow_exceptions=*/false);
  json["summary"] = summary.is_discarded() ? Json() : summary;
  return dump(json);
}

}  // namespace ml::monitoring
