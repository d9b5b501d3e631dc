#include "infra/monitoring/metrics_page.hpp"

#include <fstream>
#include <utility>

#include <prometheus/text_serializer.h>
#include <unistd.h>

namespace ml::monitoring {

using prometheus::MetricType;

void MetricsPage::gauge(const char* name, const char* help, double value, Labels labels) {
  sample(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
}

void MetricsPage::counter(const char* name, const char* help, double value, Labels labels) {
  sample(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
}

void MetricsPage::histogram(const char* name, const char* help, std::span<const double> bounds,
                            std::span<const std::uint64_t> within, std::uint64_t count,
                            double sum) {
  auto& histogram = sample(name, help, MetricType::Histogram, {}).histogram = {count, sum, {}};
  for (std::size_t at = 0; at < bounds.size(); ++at)
    histogram.bucket.push_back({within[at], bounds[at]});
}

void MetricsPage::resident_memory() {
  std::int64_t mapped_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  gauge("process_resident_memory_bytes", "Host memory in use.",
        resident_pages * sysconf(_SC_PAGESIZE));
}

std::string MetricsPage::text() && {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(families_.size());
  for (auto& [name, family] : families_) families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

prometheus::ClientMetric& MetricsPage::sample(const char* name, const char* help, MetricType type,
                                              Labels labels) {
  const auto entry = families_.try_emplace(name, prometheus::MetricFamily{name, help, type});
  prometheus::ClientMetric& added = entry.first->second.metric.emplace_back();
  added.label = std::move(labels);
  return added;
}

}  // namespace ml::monitoring
