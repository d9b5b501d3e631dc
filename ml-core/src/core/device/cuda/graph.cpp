#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <ATen/Context.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "core/device/cuda/kernel_graph.hpp"
#include "core/device/cuda/population.hpp"
#include "core/device/cuda/streams.hpp"
#include "core/device/cuda_backend.hpp"
#include "core/device/in_turn.hpp"

namespace ml::cuda {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;
using c10::cuda::CUDAStream;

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
  CapturedStep(Device device, Step step, bool is_warm = false)
      : device_(device), step_(std::move(step)), warm_(is_warm) {}

  bool is_captured() const { return graph_ != nullptr; }

  // Null unless it is captured, and a population can share all its launches.
  const std::shared_ptr<const KernelGraph>& kernels() const { return kernels_; }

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
    OwnedGraph recorded;
    KernelRecorder recorder;  // NOLINT(misc-const-correctness): the launches write to it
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
    graph_ = instantiate(recorded.get());
    kernels_ = recorder.kernels_of(recorded.get());
  }

  Device device_;
  Step step_;
  bool warm_;
  std::unique_ptr<GraphMemory> memory_;
  ExecutableGraph graph_;
  std::shared_ptr<const KernelGraph> kernels_;
};

// The card pauses between two graphs, so a short iteration is also captured several times over.
constexpr int kUnrolled = 8;
constexpr int kMaxUnrolledLaunches = 128;

class CapturedIteration {
 public:
  CapturedIteration(Device device, const std::vector<Step>& steps)
      : device_(device),
        unrolled_(device, [steps] { run_in_turn(steps, kUnrolled, nullptr); }, /*is_warm=*/true) {
    for (const Step& step : steps)
      replays_.emplace_back([part = &parts_.emplace_back(device, step)] { part->run(); });
  }

  void repeat(std::int64_t count, const Step& near_end) {
    for (; count > 0 && !parts_.back().is_captured(); --count) {
      run_in_turn(replays_, 1, count == 1 ? near_end : nullptr);
    }
    if (count <= 0) return;
    if (!shareable_) shareable_ = shareable_kernels();
    const KernelGraphs& kernels = *shareable_;
    const bool shares_card = runs_on_card() > 1;
    if (!kernels.empty() && shares_card && !member_) member_.emplace(device_, kernels);
    if (member_ && shares_card && !member_->is_alone()) {
      member_->repeat(count, [this] { run_in_turn(replays_, 1, nullptr); });
      if (near_end) near_end();
      return;
    }
    if (!kernels.empty() && !shares_card && launches_in(kernels) <= kMaxUnrolledLaunches) {
      for (; count >= kUnrolled + (near_end ? 1 : 0); count -= kUnrolled) unrolled_.run();
    }
    run_in_turn(replays_, count, near_end);
  }

 private:
  // Of every part, or of none.
  KernelGraphs shareable_kernels() const {
    KernelGraphs all;
    for (const CapturedStep& part : parts_) {
      if (!part.kernels()) return {};
      all.push_back(part.kernels());
    }
    return all;
  }

  Device device_;
  std::deque<CapturedStep> parts_;
  std::vector<Step> replays_;
  CapturedStep unrolled_;
  std::optional<KernelGraphs> shareable_;  // once they are captured
  std::optional<PopulationMember> member_;
};

}  // namespace

Step captured(Device device, Step step) {
  return [graph = std::make_shared<CapturedStep>(device, std::move(step))] { graph->run(); };
}

std::function<void(std::int64_t, const Step&)> repeated(Device device,
                                                        const std::vector<Step>& parts) {
  return std::bind_front(&CapturedIteration::repeat,
                         std::make_shared<CapturedIteration>(device, parts));
}

}  // namespace ml::cuda
