#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <list>
#include <optional>
#include <stop_token>

#include <ml/core/device/executor.hpp>

#include "infra/monitoring/reporter.hpp"
#include "infra/studies/outcome.hpp"
#include "infra/tasks/task.hpp"

namespace ml {

// What all trainings of a study share: the settings that each changes, and the data, which the
// first open() reads. After that one, and between changes of `settings`, threads may call at once.
struct StudyContext {
  const Catalog& catalog;
  Settings settings;
  DataCache cache{/*keeps=*/true};

  Result<RunConfig> configured(const Settings& changes) const;
  Result<OpenTask> open(const Settings& changes, Device device);
};

// Trains a study's assignments on this machine. One thread makes all calls, and none of them waits.
class WorkerPool {
 public:
  // `reporter` may be null.
  WorkerPool(StudyContext& context, const ExecutorOptions& options, Reporter* reporter)
      : context_(context), reporter_(reporter), executor_(options) {}

  // Stops the trainings that are under way.
  ~WorkerPool() { stop_.request_stop(); }
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  void start(Assignment assignment);

  // A training that has ended, if there is one. That it failed is an outcome too, unless its device
  // did: that would fail all others.
  Result<std::optional<Outcome>> take();

  // Of the trainings that were not taken yet.
  std::int64_t steps() const;

  Executor& executor() { return executor_; }

 private:
  struct Job {
    Assignment assignment;
    Outcome outcome;
    std::atomic<std::int64_t> steps = 0;
    std::future<Status> done;
  };

  Status train(Job& job, Device device) const;

  StudyContext& context_;
  Reporter* reporter_;
  std::stop_source stop_;
  std::list<Job> jobs_;
  Executor executor_;  // last, because its destructor waits for threads that use the others
};

}  // namespace ml
