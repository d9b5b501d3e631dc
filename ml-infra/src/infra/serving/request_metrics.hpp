#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "infra/serving/model_watcher.hpp"
#include "infra/serving/protocol.hpp"

namespace ml::serving {

// What /metrics shows.
class RequestMetrics {
 public:
  void count(const Answer& answer, double seconds);
  std::string page(const ModelWatcher::Report& model, std::size_t instruments) const;

 private:
  static constexpr std::array kBounds = {1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 0.01, 0.05, 0.25, 1.0};

  mutable std::mutex mutex_;
  std::map<int, std::int64_t> by_status_;
  std::map<std::string, std::int64_t> by_standing_;
  std::int64_t drifting_ = 0;
  std::array<std::uint64_t, kBounds.size()> within_{};
  std::uint64_t requests_ = 0;
  double seconds_ = 0;
};

}  // namespace ml::serving
