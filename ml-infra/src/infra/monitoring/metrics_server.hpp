#pragma once

#include <memory>
#include <string>

#include <ml/base/status.hpp>

#include "infra/monitoring/bounded_server.hpp"
#include "infra/monitoring/metrics_registry.hpp"

namespace httplib {
class Server;
}

namespace ml::monitoring {

// Answers GET /metrics on threads of its own, until it is destroyed.
class MetricsServer {
 public:
  // A port that cannot be had is a configuration error.
  static Result<std::unique_ptr<MetricsServer>> start(
      const std::string& address, int port, std::shared_ptr<const MetricsRegistry> registry);
  ~MetricsServer();

 private:
  explicit MetricsServer(std::shared_ptr<httplib::Server> bound);

  std::shared_ptr<httplib::Server> server_;
  NetworkThread thread_;
};

}  // namespace ml::monitoring
