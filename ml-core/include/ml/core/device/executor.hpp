#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>

namespace ml {

// As select_device(), but "auto" and "cuda" stand for every GPU of the machine.
Result<std::vector<Device>> select_devices(std::string_view name);

// Has CUDA keep 32 queues of work for each card in place of 8, unless CUDA_DEVICE_MAX_CONNECTIONS
// is set: streams that share a queue wait for each other. It sets that variable, so call it from
// main(), before there are other threads and before anything has used a GPU.
void widen_gpu_queues();

struct ExecutorOptions {
  std::vector<Device> devices = {c10::kCPU};
  std::optional<int> workers;  // on each device; else one for each core, and at most 16 on a GPU
  int processes = 1;           // that share this machine's cores and memory
};

// Runs jobs side by side, such as trainings. Each worker is one thread, on which LibTorch starts no
// others, and on a GPU it has a stream of its own. So what a job computes does not depend on how
// many workers there are. On a GPU, trainings of one shape share their launches: see Iteration.
//
//   Executor executor({.devices = devices});
//   std::future<Status> done = executor.submit([](Device device) { return train_on(device); });
class Executor {
 public:
  using Job = std::function<Status(Device)>;

  explicit Executor(const ExecutorOptions& options = {});

  // Waits for the jobs that have started. The others end as kStopped.
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // Jobs start in order, on the least busy device that has room for their `bytes` or is idle. One
  // that runs out of memory beside others is run again, alone. What it throws becomes its status.
  std::future<Status> submit(Job job, std::int64_t bytes = 0);

  // On all devices together.
  int workers() const;

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace ml
