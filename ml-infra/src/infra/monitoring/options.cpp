#include <ml/infra/monitoring/options.hpp>

#include <ml/base/options.hpp>

namespace ml {

void declare(OptionSet& set, MonitorOptions& options) {
  set.add("monitor.tensorboard", options.tensorboard,
          "Write TensorBoard event files into the run folder.");
  set.add("monitor.prometheus_port", options.prometheus_port,
          "The port on which Prometheus metrics are served at /metrics while the command runs.")
      .between(1, 65535)
      .when_empty("none");
  set.add("monitor.prometheus_address", options.prometheus_address,
          "The IP address that the metrics server listens on; 0.0.0.0 opens it to other machines, "
          "without a password.");
  set.add("monitor.callback_interval_s", options.callback_interval_s,
          "Seconds between progress posts to the URL in CALLBACK_ENDPOINT.")
      .between(0.01, 86400);
  set.add("monitor.callback_timeout_s", options.callback_timeout_s,
          "The timeout of one attempt to post, in seconds, from the DNS lookup to the end of the "
          "response.")
      .between(0.01, 600);
  set.add("monitor.callback_retries", options.callback_retries,
          "The maximum number of retries of a post after no response, or after HTTP 408, 429 or "
          "5xx.")
      .between(0, 10);
  set.add("monitor.callback_final_wait_s", options.callback_final_wait_s,
          "The maximum time to wait for the final status to be accepted, in seconds, retries "
          "included.")
      .between(0.01, 600);
}

}  // namespace ml
