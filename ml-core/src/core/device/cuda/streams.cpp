#include "core/device/cuda/streams.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "core/device/cuda_backend.hpp"

namespace ml::cuda {
namespace {

using c10::cuda::CUDAStream;
using StreamKey = std::pair<c10::DeviceIndex, Role>;

// LibTorch files cached memory and cuBLAS's workspaces under their stream, so a stream is never
// destroyed: it passes from a thread that ended to the next that needs one.
struct StreamPool {
  std::mutex mutex;
  std::multimap<StreamKey, cudaStream_t> streams;
};

cudaStream_t create_stream(StreamKey key) {
  const c10::cuda::CUDAGuard guard(key.first);
  cudaStream_t stream = nullptr;
  C10_CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

class ThreadStreams {
 public:
  explicit ThreadStreams(std::shared_ptr<StreamPool> pool) : pool_(std::move(pool)) {}
  ~ThreadStreams() {
    const std::scoped_lock lock(pool_->mutex);
    pool_->streams.merge(streams_);
  }
  ThreadStreams(const ThreadStreams&) = delete;
  ThreadStreams& operator=(const ThreadStreams&) = delete;

  cudaStream_t stream(StreamKey key) {
    if (!streams_.contains(key)) {
      const std::scoped_lock lock(pool_->mutex);
      // The last one given back, as with cuBLAS's handles: each new pair costs a workspace.
      const auto [first, end] = pool_->streams.equal_range(key);
      streams_.emplace(
          key, first == end ? create_stream(key) : pool_->streams.extract(std::prev(end)).mapped());
    }
    return streams_.at(key);
  }

 private:
  std::shared_ptr<StreamPool> pool_;
  std::map<StreamKey, cudaStream_t> streams_;
};

struct SideWork {
  Step work;
  std::shared_ptr<SideWork> earlier;
  at::cuda::CUDAEvent start;
  at::cuda::CUDAEvent end;

  // NOLINTNEXTLINE(misc-no-recursion): as deep as sides were started without a wait
  void queue(const CUDAStream& branch) {
    if (!work) return;
    if (earlier) std::exchange(earlier, nullptr)->queue(branch);
    const c10::cuda::CUDAStreamGuard guard(branch);
    start.block(branch);
    std::exchange(work, nullptr)();
    end.record(branch);
  }
};

thread_local std::weak_ptr<SideWork> newest_side;
thread_local int sharing_runs = 1;

}  // namespace

CUDAStream own_stream(Device device, Role role) {
  static const auto pool = std::make_shared<StreamPool>();
  thread_local ThreadStreams streams(pool);
  const c10::DeviceIndex index = device.has_index() ? device.index() : c10::cuda::current_device();
  return c10::cuda::getStreamFromExternal(streams.stream({index, role}), index);
}

void use_own_stream(Device device, int runs) {
  const CUDAStream stream = own_stream(device, Role::kMain);
  c10::cuda::set_device(stream.device_index());
  c10::cuda::setCurrentCUDAStream(stream);
  sharing_runs = runs;
}

int runs_on_card() { return sharing_runs; }

// A side is queued only when it is waited for. The driver then keeps the trunk of a graph in one
// queue, and only within a queue does it launch a kernel while the one before still runs.
Step on_side_stream(Device device, Step side) {
  const CUDAStream trunk = c10::cuda::getCurrentCUDAStream(device.index());
  const CUDAStream branch = own_stream(device, Role::kSide);
  const auto job = std::make_shared<SideWork>(std::move(side), newest_side.lock());
  job->start.record(trunk);
  newest_side = job;
  return [job, trunk, branch] {
    job->queue(branch);
    job->end.block(trunk);
  };
}

Step deferred(Device device, Step work) {
  const auto start = std::make_shared<at::cuda::CUDAEvent>();
  start->record(c10::cuda::getCurrentCUDAStream(device.index()));
  return [start, device, work = std::move(work)] {
    start->block(own_stream(device, Role::kDeferred));
    cuda::run_apart(device, work);
  };
}

void run_apart(Device device, const Step& work) {
  const CUDAStream stream = own_stream(device, Role::kDeferred);
  const c10::cuda::CUDAStreamGuard guard(stream);
  work();
  stream.synchronize();
}

}  // namespace ml::cuda
