#include "infra/monitoring/metrics_server.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <httplib.h>

#include <ml/base/build.hpp>

#include "infra/monitoring/metrics_page.hpp"

namespace ml::monitoring {
namespace {

constexpr std::size_t kThreads = 4;

void add_worker(MetricsPage& page, int number, const WorkerState& state) {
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

// In Prometheus's text format 0.0.4, with this process's resident memory.
std::string exposition(const Snapshot& snapshot) {
  const RunInfo& run_info = snapshot.run_info;
  MetricsPage page;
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

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(
    const std::string& address, int port, std::shared_ptr<const MetricsRegistry> registry) {
  ML_ASSIGN_OR_RETURN(const std::string ip, ip_of("monitor.prometheus_address", address));
  auto server = std::make_shared<BoundedServer>();
  server->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server->set_socket_options(reuse_address)
      .set_keep_alive_max_count(1);  // an idle connection would hold a thread
  // Before routing, so that no request's body is read.
  server->set_pre_routing_handler([registry = std::move(registry)](const httplib::Request& request,
                                                                   httplib::Response& response) {
    if (request.path == "/metrics" && (request.method == "GET" || request.method == "HEAD")) {
      response.set_content(exposition(registry->snapshot()), kMetricsContentType);
    } else {
      response.status = 404;
      response.set_content("Only GET /metrics is served here.\n", "text/plain");
    }
    return httplib::Server::HandlerResponse::Handled;
  });
  if (!server->bind_to_port(ip, port)) {
    const std::string cause = std::generic_category().message(errno);
    return error(ErrorKind::kConfiguration, "cannot serve metrics on port ", port, " of ", ip, ": ",
                 cause, "; change monitor.prometheus_port or monitor.prometheus_address");
  }
  return std::unique_ptr<MetricsServer>(new MetricsServer(std::move(server)));
}

MetricsServer::MetricsServer(std::shared_ptr<httplib::Server> bound)
    : server_(std::move(bound)), thread_([server = server_] { server->listen_after_bind(); }) {
  // Until it runs, stop() would do nothing.
  while (!server_->is_running() && !thread_.ends_within(std::chrono::milliseconds(1))) {
  }
}

MetricsServer::~MetricsServer() { server_->stop(); }

}  // namespace ml::monitoring
