#include "core/device/worker_thread.hpp"

#include <utility>

#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>

#include <ml/base/build.hpp>
#include <ml/core/device/guarded.hpp>

#include "core/device/cuda_backend.hpp"

namespace ml {

// Every setting here holds for this thread alone, which at::set_num_threads() would not.
void set_up_worker_thread(Device device, [[maybe_unused]] int runs) {
  at::internal::lazy_init_num_threads();  // or it would later undo the next line
#ifdef _OPENMP
  omp_set_num_threads(1);
#endif
  // Else one thread would run the backward passes of all workers of a GPU.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) cuda::use_own_stream(device, runs);
  }
}

WorkerThreads::WorkerThreads(Device device, int count) : device_(device) {
  threads_.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads_.emplace_back(
        [this, number, count](const std::stop_token& stop) { work(stop, number, count); });
  }
}

Status WorkerThreads::run(const std::function<void(int)>& job) {
  synchronize(device_);
  std::unique_lock lock(mutex_);
  job_ = &job;
  ++jobs_;
  busy_ = static_cast<int>(threads_.size());
  changed_.notify_all();
  changed_.wait(lock, [this] { return busy_ == 0; });
  return std::exchange(status_, ok());
}

void WorkerThreads::work(const std::stop_token& stop, int number, int count) {
  std::unique_lock lock(mutex_);
  for (std::int64_t done = 0; changed_.wait(lock, stop, [&] { return jobs_ > done; }); ++done) {
    lock.unlock();
    const Status status = guarded([&] {
      set_up_worker_thread(device_, count);
      (*job_)(number);
      synchronize(device_);
      return ok();
    });
    lock.lock();
    status_.Update(status);
    if (--busy_ == 0) changed_.notify_all();
  }
}

}  // namespace ml
