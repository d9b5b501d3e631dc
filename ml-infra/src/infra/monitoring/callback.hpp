#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include <ml/base/status.hpp>
#include <ml/infra/monitoring/options.hpp>

#include "infra/monitoring/metrics_registry.hpp"
#include "infra/monitoring/post.hpp"

namespace ml::monitoring {

// Posts the registry at once and then after each interval, on a thread of its own. Nothing queues
// up behind a slow listener: each post is of the registry as it is by then.
class Callback {
 public:
  Callback(std::string url, MonitorOptions options, std::shared_ptr<MetricsRegistry> registry);

  // Of the first post of progress that was given up, and only once.
  std::optional<std::string> take_warning();

  // Ends the progress and posts the final status. Gives a warning if that was not taken.
  std::optional<std::string> finish(const Status& outcome, std::string_view summary_json);

 private:
  using Clock = std::chrono::steady_clock;

  void post_progress(const std::stop_token& stop);
  Reply deliver(const std::string& body, Clock::time_point deadline,
                const std::stop_token& stop) const;

  std::string url_;
  MonitorOptions options_;
  std::shared_ptr<MetricsRegistry> registry_;
  std::int64_t sequence_ = 0;
  std::mutex warning_mutex_;
  std::optional<std::string> warning_;
  std::jthread thread_;  // last, because it uses the members above
};

}  // namespace ml::monitoring
