#include "core/device/cuda/population.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "core/device/cuda_backend.hpp"

namespace ml::cuda {
namespace {

using Clock = std::chrono::steady_clock;

// A run that has just left repeat() usually reads its metrics and comes back, so it is waited for.
constexpr std::chrono::milliseconds kReturnTime(3);

// A round is long enough to hide the host's pause after it, and short enough for a run to join.
constexpr int kLaunchesInRound = 1024;

std::atomic<std::int64_t> iterations_shared = 0;

}  // namespace

struct PopulationMember::Run {
  KernelGraphs parts;
  std::int64_t wanted = 0;  // iterations
  Clock::time_point expected_until;
  std::exception_ptr failure;
};

// It has no thread of its own: one of the runs that wait leads each round.
class PopulationMember::Population {
 public:
  Population(c10::DeviceIndex device, KernelGraphs shape)
      : device_(device), shape_(std::move(shape)) {
    for (const auto& part : shape_) {
      for (const KernelGraph::Launch& launch : part->launches)
        capacity_ = std::min(capacity_, launch.kernel.capacity);
    }
  }

  bool admit(c10::DeviceIndex device, const std::shared_ptr<Run>& run) {
    const auto alike = [](const auto& one, const auto& other) { return one->has_shape_of(*other); };
    const std::scoped_lock lock(mutex_);
    const bool fits = device == device_ && std::ssize(runs_) < capacity_ &&
                      std::ranges::equal(shape_, run->parts, alike);
    if (fits) runs_.push_back(run);
    return fits;
  }

  void remove(const std::shared_ptr<Run>& run) {
    const std::scoped_lock lock(mutex_);
    std::erase(runs_, run);
    arrived_.notify_one();
  }

  std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return runs_.size();
  }

  void repeat(Run& own, std::int64_t count, const Step& alone) {
    c10::cuda::getCurrentCUDAStream(device_).synchronize();
    std::unique_lock lock(mutex_);
    own.wanted = count;
    arrived_.notify_one();
    while (true) {
      round_ended_.wait(lock, [&] { return own.wanted == 0 || !has_leader_; });
      if (own.wanted == 0) break;
      lead_round(lock, alone);
    }
    if (own.failure) std::rethrow_exception(std::exchange(own.failure, nullptr));
  }

 private:
  using Runs = std::vector<std::shared_ptr<Run>>;

  void await_returning_runs(std::unique_lock<std::mutex>& lock) {
    while (true) {
      Clock::time_point until;
      for (const auto& run : runs_) {
        if (run->wanted == 0) until = std::max(until, run->expected_until);
      }
      if (until <= Clock::now()) return;
      arrived_.wait_until(lock, until);
    }
  }

  void lead_round(std::unique_lock<std::mutex>& lock, const Step& alone) {
    has_leader_ = true;
    await_returning_runs(lock);
    const Runs runs = runs_;
    unsigned mask = 0;
    std::int64_t count = std::max(kLaunchesInRound / launches_in(shape_), 1);
    for (std::size_t at = 0; at < runs.size(); ++at) {
      if (runs[at]->wanted == 0) continue;
      mask |= 1U << at;
      count = std::min(count, runs[at]->wanted);
    }

    lock.unlock();
    std::exception_ptr failure;
    try {
      run_round(runs, mask, count, alone);
    } catch (...) {
      failure = std::current_exception();
      // No run may free its buffers under what was queued. The first error is the one to report.
      static_cast<void>(cudaStreamSynchronize(c10::cuda::getCurrentCUDAStream(device_)));
    }
    lock.lock();

    for (std::size_t at = 0; at < runs.size(); ++at) {
      if ((mask >> at) % 2 == 0) continue;
      runs[at]->wanted = failure ? 0 : runs[at]->wanted - count;
      runs[at]->failure = failure;
      runs[at]->expected_until = Clock::now() + kReturnTime;
    }
    has_leader_ = false;
    round_ended_.notify_all();
  }

  void run_round(const Runs& runs, unsigned mask, std::int64_t count, const Step& alone) {
    const c10::cuda::CUDAGuard guard(device_);
    const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream(device_);
    if (std::has_single_bit(mask)) {
      for (std::int64_t done = 0; done < count; ++done) alone();
    } else {
      if (runs != merged_runs_) merge_graphs(runs);
      C10_CUDA_CHECK(
          cudaMemcpyAsync(mask_.data_ptr(), &mask, sizeof mask, cudaMemcpyHostToDevice, stream));
      for (std::int64_t done = 0; done < count; ++done) {
        for (const ExecutableGraph& part : merged_)
          C10_CUDA_CHECK(cudaGraphLaunch(part.get(), stream));
      }
      iterations_shared += count * std::popcount(mask);
    }
    // This thread sleeps, since there may be more runs than cores.
    at::cuda::CUDAEvent end(cudaEventBlockingSync | cudaEventDisableTiming);
    end.record(stream);
    end.synchronize();
  }

  void merge_graphs(const Runs& runs) {
    merged_runs_.clear();
    merged_.clear();
    mask_ = at::empty({}, at::device({at::kCUDA, device_}).dtype(at::kInt));
    for (std::size_t part = 0; part < shape_.size(); ++part) {
      std::vector<const KernelGraph*> graphs(runs.size());
      std::ranges::transform(runs, graphs.begin(),
                             [part](const auto& run) { return run->parts[part].get(); });
      merged_.push_back(merge(graphs, static_cast<const unsigned*>(mask_.data_ptr())));
    }
    merged_runs_ = runs;
  }

  c10::DeviceIndex device_;
  KernelGraphs shape_;
  int capacity_ = kMaxPopulation;

  mutable std::mutex mutex_;  // for these, and for what the runs want
  std::condition_variable arrived_;
  std::condition_variable round_ended_;
  Runs runs_;
  bool has_leader_ = false;

  // Only the leader uses these.
  Runs merged_runs_;
  std::vector<ExecutableGraph> merged_;
  at::Tensor mask_;
};

PopulationMember::PopulationMember(Device device, const KernelGraphs& parts)
    : run_(std::make_shared<Run>(Run{.parts = parts})) {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<Population>> populations;
  const c10::DeviceIndex index = c10::cuda::getCurrentCUDAStream(device.index()).device_index();
  const std::scoped_lock lock(mutex);
  std::erase_if(populations, [](const auto& known) { return known.expired(); });
  for (const auto& known : populations) {
    population_ = known.lock();
    if (population_ && population_->admit(index, run_)) return;
  }
  population_ = std::make_shared<Population>(index, parts);
  population_->admit(index, run_);
  populations.push_back(population_);
}

PopulationMember::~PopulationMember() { population_->remove(run_); }

bool PopulationMember::is_alone() const { return population_->size() == 1; }

void PopulationMember::repeat(std::int64_t count, const Step& alone) {
  population_->repeat(*run_, count, alone);
}

std::int64_t shared_iterations() { return iterations_shared; }

}  // namespace ml::cuda
