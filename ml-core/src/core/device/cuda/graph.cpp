#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include <ATen/Context.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "core/device/cuda_backend.hpp"

namespace ml::cuda {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;
using c10::cuda::CUDAStream;

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

enum class Role : std::uint8_t { kMain, kSide, kDeferred };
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
      auto spare = pool_->streams.extract(key);
      streams_.emplace(key, spare ? spare.mapped() : create_stream(key));
    }
    return streams_.at(key);
  }

 private:
  std::shared_ptr<StreamPool> pool_;
  std::map<StreamKey, cudaStream_t> streams_;
};

// A stream that is this thread's alone while it lives. Those of LibTorch's pool are handed out in
// turn, so another thread's work could land in a capture.
CUDAStream own_stream(Device device, Role role) {
  static const auto pool = std::make_shared<StreamPool>();
  thread_local ThreadStreams streams(pool);
  const c10::DeviceIndex index = device.has_index() ? device.index() : c10::cuda::current_device();
  return c10::cuda::getStreamFromExternal(streams.stream({index, role}), index);
}

void make_wait(const CUDAStream& waiting, const CUDAStream& awaited) {
  at::cuda::CUDAEvent reached;
  reached.record(awaited);
  reached.block(waiting);
}

// The memory of the tensors that a step makes while it is captured, kept for its replays.
class GraphMemory {
 public:
  GraphMemory(const CUDAStream& trunk, const CUDAStream& branch) : device_(trunk.device_index()) {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    allocator::beginAllocateToPool(
        device_, pool_, [one = trunk.stream(), other = branch.stream()](cudaStream_t asking) {
          return asking == one || asking == other;
        });
  }
  ~GraphMemory() { allocator::releasePool(device_, pool_); }
  GraphMemory(const GraphMemory&) = delete;
  GraphMemory& operator=(const GraphMemory&) = delete;

  void close() const { allocator::endAllocateToPool(device_, pool_); }

 private:
  c10::DeviceIndex device_;
  c10::MempoolId_t pool_ = at::cuda::graph_pool_handle();
};

// Not at::cuda::CUDAGraph, which enters itself in ATen's one generator without a lock, so that only
// one thread could capture at a time.
class CapturedStep {
 public:
  CapturedStep(Device device, Step step) : device_(device), step_(std::move(step)) {}

  void run() {
    const CUDAStream caller = c10::cuda::getCurrentCUDAStream(device_.index());
    if (!warm_) return warm_up(caller);
    if (!graph_) capture();
    const c10::cuda::CUDAGuard guard(caller.device());
    C10_CUDA_CHECK(cudaGraphLaunch(graph_.get(), caller));
  }

 private:
  // cuBLAS and autograd set themselves up for each stream, and cannot do that under capture.
  void warm_up(const CUDAStream& caller) {
    const CUDAStream stream = own_stream(device_, Role::kMain);
    const c10::cuda::CUDAStreamGuard guard(stream);
    make_wait(stream, caller);
    step_();
    make_wait(caller, stream);
    warm_ = true;
  }

  void capture() {
    const CUDAStream stream = own_stream(device_, Role::kMain);
    const c10::cuda::CUDAStreamGuard guard(stream);
    memory_ = std::make_unique<GraphMemory>(stream, own_stream(device_, Role::kSide));
    Owned<cudaGraph_t> recorded(nullptr, cudaGraphDestroy);
    const auto finish = [&] {
      cudaGraph_t graph = nullptr;
      const cudaError_t status = cudaStreamEndCapture(stream, &graph);
      recorded.reset(graph);
      memory_->close();
      return status;
    };
    try {
      // In this mode other threads may allocate, and wait for their own streams.
      C10_CUDA_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
      step_();
    } catch (...) {
      // This fails in turn, but the first error is the one to report.
      if (finish() != cudaSuccess) static_cast<void>(cudaGetLastError());
      throw;
    }
    C10_CUDA_CHECK(finish());
    cudaGraphExec_t ready = nullptr;
    C10_CUDA_CHECK(cudaGraphInstantiate(&ready, recorded.get()));
    graph_.reset(ready);
  }

  Device device_;
  Step step_;
  bool warm_ = false;
  std::unique_ptr<GraphMemory> memory_;
  Owned<cudaGraphExec_t> graph_{nullptr, cudaGraphExecDestroy};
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

}  // namespace

void use_own_stream(Device device) {
  c10::cuda::set_device(device.index());
  c10::cuda::setCurrentCUDAStream(own_stream(device, Role::kMain));
}

Step captured(Device device, Step step) {
  return [graph = std::make_shared<CapturedStep>(device, std::move(step))] { graph->run(); };
}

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
  return [start, stream = own_stream(device, Role::kDeferred), work = std::move(work)] {
    const c10::cuda::CUDAStreamGuard guard(stream);
    start->block(stream);
    work();
    stream.synchronize();
  };
}

}  // namespace ml::cuda
