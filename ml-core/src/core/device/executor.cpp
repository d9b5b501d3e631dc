#include <ml/core/device/executor.hpp>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include <sched.h>

#include <ml/base/build.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/memory.hpp>

#include "core/device/cuda_backend.hpp"
#include "core/device/worker_thread.hpp"

namespace ml {
namespace {

constexpr int kMaxGpuWorkers = 16;
constexpr double kUsableShare = 0.8;  // of the free memory: the jobs' bytes are estimates

// A launcher may have given each process cores of its own, or let them all use every core.
int cores_for_each_of(int processes) {
  const int shared = static_cast<int>(std::thread::hardware_concurrency()) / processes;
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return std::max(known ? std::min(CPU_COUNT(&allowed), shared) : shared, 1);
}

// Validation runs on the worker's thread, so the cores also limit the workers of a GPU.
int default_workers(const ExecutorOptions& options, Device device) {
  const int cores = cores_for_each_of(options.processes) / static_cast<int>(options.devices.size());
  return device.is_cuda() ? std::clamp(cores, 2, kMaxGpuWorkers) : cores;
}

void release_cached_memory(Device device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) cuda::release_cached_memory();
  }
}

}  // namespace

Result<std::vector<Device>> select_devices(std::string_view name) {
  ML_ASSIGN_OR_RETURN(const Device first, select_device(name));
  std::vector<Device> devices = {first};
  if (first.is_cpu() || name.starts_with("cuda:")) return devices;
  while (std::ssize(devices) < cuda_device_count()) {
    devices.emplace_back(c10::kCUDA, static_cast<c10::DeviceIndex>(devices.size()));
  }
  return devices;
}

void widen_gpu_queues() { setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*replace=*/0); }

class Executor::Pool {
 public:
  explicit Pool(const ExecutorOptions& options) {
    for (const Device device : options.devices) {
      const auto free = static_cast<double>(free_memory(device).bytes);
      loads_.push_back(
          {.device = device,
           .workers = std::max(options.workers.value_or(default_workers(options, device)), 1),
           .bytes = static_cast<std::int64_t>(kUsableShare * free / options.processes)});
    }
    for (DeviceLoad& load : loads_) {
      for (int worker = 0; worker < load.workers; ++worker) {
        threads_.emplace_back([this, &load](const std::stop_token& stop) { work(load, stop); });
      }
    }
  }

  ~Pool() {
    for (std::jthread& thread : threads_) thread.request_stop();
    threads_.clear();
    for (Entry& entry : queue_) entry.done.set_value(error(ErrorKind::kStopped, "it never ran"));
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  std::future<Status> submit(Job job, std::int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back({.job = std::move(job), .bytes = bytes});
    changed_.notify_all();
    return queue_.back().done.get_future();
  }

  int workers() const { return static_cast<int>(threads_.size()); }

 private:
  struct DeviceLoad {
    Device device;
    int workers;
    std::int64_t bytes;
    int running = 0;
    std::int64_t taken_bytes = 0;
  };

  struct Entry {
    Job job;
    std::int64_t bytes = 0;
    bool alone = false;
    std::promise<Status> done;
  };

  // Where the first job of the queue may start now, if anywhere.
  const DeviceLoad* next_device() const {
    if (queue_.empty() || exclusive_ || (queue_.front().alone && running_ > 0)) return nullptr;
    const DeviceLoad* chosen = nullptr;
    for (const DeviceLoad& load : loads_) {
      const bool has_room =
          load.running < load.workers && queue_.front().bytes <= load.bytes - load.taken_bytes;
      if (load.running > 0 && !has_room) continue;
      if (chosen == nullptr || load.running < chosen->running) chosen = &load;
    }
    return chosen;
  }

  void work(DeviceLoad& load, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return next_device() == &load; }) &&
           !stop.stop_requested()) {
      Entry entry = std::move(queue_.front());
      queue_.pop_front();
      const bool ran_beside_others = running_ > 0;
      const std::int64_t ticket = ++started_;
      Status status = run(entry, load, lock);
      if (kind_of(status) == ErrorKind::kMemory && (ran_beside_others || started_ > ticket)) {
        entry.alone = true;
        queue_.push_front(std::move(entry));
      } else {
        entry.done.set_value(std::move(status));
      }
      changed_.notify_all();
    }
  }

  Status run(const Entry& entry, DeviceLoad& load, std::unique_lock<std::mutex>& lock) {
    // Memory that one stream has cached is of no use to another, nor to CUDA itself.
    ML_RETURN_IF_ERROR(guarded([&] {
      if (running_ == 0 &&
          (entry.alone || 2 * capabilities_of(load.device).free_bytes < load.bytes)) {
        release_cached_memory(load.device);
      }
      return ok();
    }));
    const auto count = [&](int change) {
      running_ += change;
      load.running += change;
      load.taken_bytes += change * entry.bytes;
      exclusive_ = entry.alone && change > 0;
    };
    count(1);
    changed_.notify_all();
    lock.unlock();
    Status status = guarded([&] {
      set_up_worker_thread(load.device, load.workers);
      return entry.job(load.device);
    });
    lock.lock();
    count(-1);
    return status;
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<DeviceLoad> loads_;
  std::deque<Entry> queue_;
  int running_ = 0;
  std::int64_t started_ = 0;
  bool exclusive_ = false;
  std::deque<std::jthread> threads_;
};

Executor::Executor(const ExecutorOptions& options) : pool_(std::make_unique<Pool>(options)) {}

Executor::~Executor() = default;

std::future<Status> Executor::submit(Job job, std::int64_t bytes) {
  return pool_->submit(std::move(job), bytes);
}

int Executor::workers() const { return pool_->workers(); }

}  // namespace ml
