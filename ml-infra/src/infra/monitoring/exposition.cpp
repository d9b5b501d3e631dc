#include "infra/monitoring/exposition.hpp"

#include <utility>

#include <ml/base/build.hpp>

#include "infra/monitoring/page.hpp"

namespace ml::monitoring {
namespace {

void add_worker(Page& page, int number, const WorkerState& state) {
  const Labels worker = {{"worker", std::to_string(number)}};
  page.gauge("mltrade_worker_steps", "The step that a training has reached.", state.progress.steps,
             worker);
  page.gauge("mltrade_worker_planned_steps", "The step at which it ends, unless it stops early.",
             state.progress.planned_steps, worker);
  page.gauge("mltrade_worker_healthy", "0 while its monitors see trouble, else 1.",
             state.healthy ? 1 : 0, worker);
  page.gauge("mltrade_worker_last_report_timestamp_seconds", "When it last reported.",
             std::chrono::duration<double>(state.reported_at.time_since_epoch()).count(), worker);
  if (state.steps_per_s) {
    page.gauge("mltrade_worker_steps_per_second", "Its rate over the last logging interval.",
               *state.steps_per_s, worker);
  }
  if (state.progress.best_validation) {
    page.gauge("mltrade_worker_best_validation", "Its best score on validation so far.",
               *state.progress.best_validation, worker);
  }
  for (const auto& [name, value] : state.metrics) {
    if (name == "memory_bytes") {
      page.gauge("mltrade_worker_memory_bytes", "Memory in use on its device.", value, worker);
    } else {
      page.gauge("mltrade_worker_metric", "The latest value of each of its model's metrics.", value,
                 {worker.front(), {"name", name}});
    }
  }
}

}  // namespace

std::string exposition(const Snapshot& snapshot) {
  const RunInfo& run_info = snapshot.run_info;
  Page page;
  page.gauge("mltrade_info", "What is running.", 1,
             {{"version", kVersion},
              {"command", run_info.command},
              {"model", run_info.model},
              {"device", run_info.device}});
  page.gauge("mltrade_active_workers", "Trainings in progress.", snapshot.workers.size());
  page.counter("mltrade_steps_total", "Steps that this process took.", snapshot.steps);
  page.counter("mltrade_ended_trainings_total", "Trainings that ended, in whatever way.",
               snapshot.ended_trainings);
  page.counter("mltrade_callback_failures_total", "Posts that were given up after their retries.",
               snapshot.failed_posts);
  page.resident_memory();
  for (const auto& [number, state] : snapshot.workers) add_worker(page, number, state);
  return std::move(page).text();
}

}  // namespace ml::monitoring
