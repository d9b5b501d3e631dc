#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <prometheus/metric_family.h>

namespace ml::monitoring {

inline constexpr const char* kMetricsContentType = "text/plain; version=0.0.4; charset=utf-8";

using Labels = std::vector<prometheus::ClientMetric::Label>;

// A page for Prometheus. It gathers samples by name, since the format wants a family together.
class MetricsPage {
 public:
  void gauge(const char* name, const char* help, double value, Labels labels = {});
  void counter(const char* name, const char* help, double value, Labels labels = {});

  // `within` counts those at or below each bound.
  void histogram(const char* name, const char* help, std::span<const double> bounds,
                 std::span<const std::uint64_t> within, std::uint64_t count, double sum);

  void resident_memory();

  std::string text() &&;

 private:
  prometheus::ClientMetric& sample(const char* name, const char* help, prometheus::MetricType type,
                                   Labels labels);

  std::map<std::string, prometheus::MetricFamily> families_;
};

}  // namespace ml::monitoring
