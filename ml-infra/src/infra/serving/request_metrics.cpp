#include "infra/serving/request_metrics.hpp"

#include <algorithm>

#include "infra/monitoring/metrics_page.hpp"

namespace ml::serving {

void RequestMetrics::count(const Answer& answer, double seconds) {
  const std::scoped_lock lock(mutex_);
  ++by_status_[answer.status];
  ++requests_;
  seconds_ += seconds;
  for (std::size_t at = 0; at < kBounds.size(); ++at)
    within_.at(at) += seconds <= kBounds.at(at) ? 1 : 0;
  if (answer.body.value("repeated", false)) return;
  const auto count_decision = [this](const Json& decision) {
    ++by_standing_[decision.at("standing")];
    drifting_ += decision.at("drifting_feature").is_null() ? 0 : 1;
  };
  if (answer.body.contains("standing")) count_decision(answer.body);
  if (answer.body.contains("decisions"))
    std::ranges::for_each(answer.body["decisions"], count_decision);
}

std::string RequestMetrics::page(const ModelWatcher::Report& model, std::size_t instruments) const {
  monitoring::MetricsPage page;
  page.gauge("mltrade_serve_instruments", "Instruments whose state is held.", instruments);
  page.counter("mltrade_serve_swaps_total", "Changes of the model.", model.swaps);
  page.gauge("mltrade_serve_model_current", "0 while the promoted model cannot be served.",
             model.trouble.empty() ? 1 : 0);
  page.resident_memory();
  const std::scoped_lock lock(mutex_);
  for (const auto& [status, count] : by_status_) {
    page.counter("mltrade_serve_requests_total", "Posts, by status.", count,
                 {{"code", std::to_string(status)}});
  }
  for (const auto& [standing, count] : by_standing_) {
    page.counter("mltrade_serve_decisions_total", "Decisions, by standing.", count,
                 {{"standing", standing}});
  }
  page.counter("mltrade_serve_drifting_decisions_total", "Decisions with a feature adrift.",
               drifting_);
  page.histogram("mltrade_serve_request_seconds", "The time that a post takes once it is read.",
                 kBounds, within_, requests_, seconds_);
  return std::move(page).text();
}

}  // namespace ml::serving
