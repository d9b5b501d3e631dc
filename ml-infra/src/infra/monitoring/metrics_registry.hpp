#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include <ml/infra/monitoring/progress.hpp>

namespace ml::monitoring {

// The command that is reported on.
struct RunInfo {
  std::string command;
  std::string model;
  std::filesystem::path folder;
  std::string device;
};

struct WorkerState {
  Progress progress;
  std::optional<double> steps_per_s;      // between its last two reports
  std::map<std::string, double> metrics;  // the latest value of each
  bool healthy = true;
  std::chrono::system_clock::time_point reported_at = std::chrono::system_clock::now();
};

struct Snapshot {
  RunInfo run_info;
  std::map<int, WorkerState> workers;  // the active ones
  std::int64_t steps = 0;              // that this process took, in ended trainings too
  std::int64_t ended_trainings = 0;
  std::int64_t failed_posts = 0;
};

// What the workers last said, for any thread to write and read.
//
// Workers and their metrics become labels, so both are bounded. A worker takes the lowest free
// number, and metrics past these limits, or with other than letters, digits and _./- are left out.
class MetricsRegistry {
 public:
  static constexpr std::size_t kMaxMetrics = 128;
  static constexpr std::size_t kMaxNameLength = 64;

  void set_run_info(RunInfo run_info);
  int add_worker(std::int64_t resumed_from_step);
  void update(int worker, const Progress& progress, const std::map<std::string, double>& metrics,
              bool healthy);
  void remove_worker(int worker);
  void count_failed_post();

  Snapshot snapshot() const;

 private:
  mutable std::mutex mutex_;
  Snapshot current_;
};

}  // namespace ml::monitoring
