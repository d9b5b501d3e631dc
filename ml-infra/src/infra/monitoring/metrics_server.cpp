#include "infra/monitoring/metrics_server.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <httplib.h>

#include "infra/monitoring/addresses.hpp"
#include "infra/monitoring/bounded_server.hpp"
#include "infra/monitoring/page.hpp"

namespace ml::monitoring {
namespace {

constexpr std::size_t kThreads = 4;

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(const std::string& address, int port,
                                                            std::function<std::string()> page) {
  ML_ASSIGN_OR_RETURN(const std::string ip, ip_of("monitor.prometheus_address", address));
  auto server = std::make_shared<BoundedServer>();
  server->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server->set_socket_options(reuse_address)
      .set_keep_alive_max_count(1);  // an idle connection would hold a thread
  // Before routing, so that no request's body is read.
  server->set_pre_routing_handler(
      [page = std::move(page)](const httplib::Request& request, httplib::Response& response) {
        if (request.path == "/metrics" && (request.method == "GET" || request.method == "HEAD")) {
          response.set_content(page(), kPageType);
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
