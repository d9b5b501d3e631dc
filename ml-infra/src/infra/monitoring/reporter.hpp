#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include <ml/base/status.hpp>
#include <ml/infra/monitoring/options.hpp>
#include <ml/infra/monitoring/progress.hpp>

#include "infra/monitoring/metrics_registry.hpp"

namespace ml {

namespace monitoring {
class Callback;
class MetricsServer;
}  // namespace monitoring

// Tells Prometheus and the callback endpoint how one command is going. With both off, as by
// default, it starts no thread.
//
//   ML_ASSIGN_OR_RETURN(const auto reporter, Reporter::start(options, {"train", "dqn"}, warn));
//   {
//     Reporter::Worker worker(*reporter);
//     worker.report(progress, metrics, /*healthy=*/true);
//   }
//   reporter->finish(status, summary_json);
class Reporter {
 public:
  using OnWarning = std::function<void(const std::string&)>;

  // One training, which counts as active while this lives. Any thread may make and use one. The
  // reporter must outlive it.
  class Worker {
   public:
    explicit Worker(Reporter& reporter, std::int64_t resumed_from_step = 0);
    ~Worker();
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    // Only copies the figures. A metric that is left out keeps its last value.
    void report(const Progress& progress, const std::map<std::string, double>& metrics,
                bool healthy) const;

   private:
    Reporter& reporter_;
    int number_;
  };

  // A malformed URL and a busy port are configuration errors; whatever goes wrong later is a
  // warning. `on_warning` is called on this thread alone, from within report() or finish().
  static Result<std::unique_ptr<Reporter>> start(const MonitorOptions& options,
                                                 monitoring::RunInfo run_info,
                                                 OnWarning on_warning);

  // Without a finish() before, as after an exception, it posts a failure.
  ~Reporter();

  // For a command that starts reporting before it knows its folder and device.
  void set_run_info(monitoring::RunInfo run_info);

  // Posts the final status, and waits for that no longer than the options say. ErrorKind::kStopped
  // is a stop by a signal. `summary_json` may be empty.
  void finish(const Status& outcome, std::string_view summary_json);

 private:
  explicit Reporter(OnWarning on_warning);

  OnWarning on_warning_;
  std::thread::id starter_ = std::this_thread::get_id();
  std::shared_ptr<monitoring::MetricsRegistry> registry_ =
      std::make_shared<monitoring::MetricsRegistry>();
  std::unique_ptr<monitoring::MetricsServer> server_;
  std::unique_ptr<monitoring::Callback> callback_;
};

}  // namespace ml
