#include "infra/monitoring/reporter.hpp"

#include <cstdlib>
#include <optional>
#include <utility>

#include <ml/base/options.hpp>

#include "infra/monitoring/callback.hpp"
#include "infra/monitoring/metrics_server.hpp"
#include "infra/monitoring/post.hpp"
#include "infra/text/strings.hpp"

namespace ml {
namespace {

constexpr const char* kVariable = "CALLBACK_ENDPOINT";

// Empty where there is none.
Result<std::string> callback_url(const MonitorOptions& options) {
  const char* variable = std::getenv(kVariable);
  const std::string given = options.callback_url.value_or(variable == nullptr ? "" : variable);
  std::string url(trim(given));  // a secret from a file ends in a newline
  const Status status = url.empty() ? ok() : monitoring::check_url(url);
  if (status.ok()) return url;
  return with_context(status,
                      concat(options.callback_url ? "callback_url" : kVariable, " is no URL"));
}

}  // namespace

Reporter::Worker::Worker(Reporter& reporter, std::int64_t resumed_from_step)
    : reporter_(reporter), number_(reporter.registry_->add_worker(resumed_from_step)) {}

Reporter::Worker::~Worker() { reporter_.registry_->remove_worker(number_); }

void Reporter::Worker::report(const Progress& progress,
                              const std::map<std::string, double>& metrics, bool healthy) const {
  reporter_.registry_->update(number_, progress, metrics, healthy);
  if (std::this_thread::get_id() != reporter_.starter_ || !reporter_.callback_) return;
  if (const auto warning = reporter_.callback_->take_warning()) reporter_.on_warning_(*warning);
}

Result<std::unique_ptr<Reporter>> Reporter::start(const MonitorOptions& options,
                                                  monitoring::RunInfo run_info,
                                                  OnWarning on_warning) {
  ML_RETURN_IF_ERROR(validate(options));
  ML_ASSIGN_OR_RETURN(const std::string url, callback_url(options));
  std::unique_ptr<Reporter> reporter(new Reporter(std::move(on_warning)));
  reporter->set_run_info(std::move(run_info));
  if (options.prometheus_port) {
    ML_ASSIGN_OR_RETURN(reporter->server_, monitoring::MetricsServer::start(
                                               options.prometheus_address, *options.prometheus_port,
                                               reporter->registry_));
  }
  if (!url.empty()) {
    reporter->callback_ = std::make_unique<monitoring::Callback>(url, options, reporter->registry_);
  }
  return reporter;
}

Reporter::Reporter(OnWarning on_warning) : on_warning_(std::move(on_warning)) {}

Reporter::~Reporter() {
  if (callback_) callback_->finish(error(ErrorKind::kOther, "it ended without a result"), "");
}

void Reporter::set_run_info(monitoring::RunInfo run_info) {
  registry_->set_run_info(std::move(run_info));
}

void Reporter::finish(const Status& outcome, std::string_view summary_json) {
  const std::unique_ptr<monitoring::Callback> callback = std::move(callback_);
  if (!callback) return;
  const std::optional<std::string> of_final = callback->finish(outcome, summary_json);
  if (const auto of_progress = callback->take_warning()) on_warning_(*of_progress);
  if (of_final) on_warning_(*of_final);
}

}  // namespace ml
