#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>

namespace ml {

// Makes this thread one of so many `runs` that use `device` side by side: LibTorch starts no others
// for it, and on a GPU it has a stream of its own.
void set_up_worker_thread(Device device, int runs);

// Worker threads that each keep their number. A graph holds the cuBLAS workspace of the thread that
// captured it, so two that run at once must have come from two threads.
class WorkerThreads {
 public:
  WorkerThreads(Device device, int count);

  // Calls job(its number) on each, between what this thread has queued and what it queues next.
  // Returns an error for what one threw.
  Status run(const std::function<void(int)>& job);

 private:
  void work(const std::stop_token& stop, int number, int count);

  Device device_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  const std::function<void(int)>* job_ = nullptr;
  std::int64_t jobs_ = 0;
  int busy_ = 0;
  Status status_;
  std::vector<std::jthread> threads_;  // last, because they use the others
};

}  // namespace ml
