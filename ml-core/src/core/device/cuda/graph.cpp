#include <memory>
#include <utility>

#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include "core/device/cuda_backend.hpp"

namespace ml::cuda {
namespace {

using c10::cuda::CUDAStream;

void make_wait(const CUDAStream& waiting, const CUDAStream& awaited) {
  at::cuda::CUDAEvent reached;
  reached.record(awaited);
  reached.block(waiting);
}

class Replay {
 public:
  Replay(Device device, Step step)
      : step_(std::move(step)), stream_(c10::cuda::getStreamFromPool(false, device.index())) {}

  void run() {
    const CUDAStream caller = c10::cuda::getCurrentCUDAStream(stream_.device_index());
    if (!warm_) return warm_up(caller);
    if (!graph_) capture();
    // CUDAGraph::replay would also launch kernels to advance ATen's generator, which is not used.
    const c10::cuda::CUDAGuard guard(stream_.device());
    C10_CUDA_CHECK(cudaGraphLaunch(graph_->raw_cuda_graph_exec(), caller));
  }

 private:
  // cuBLAS and autograd set themselves up for each stream, and cannot do that under capture.
  void warm_up(const CUDAStream& caller) {
    const c10::cuda::CUDAStreamGuard guard(stream_);
    make_wait(stream_, caller);
    step_();
    make_wait(caller, stream_);
    warm_ = true;
  }

  void capture() {
    const c10::cuda::CUDAStreamGuard guard(stream_);
    auto graph = std::make_unique<at::cuda::CUDAGraph>();
    graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
    try {
      step_();
    } catch (...) {
      abandon(*graph);
      throw;
    }
    graph->capture_end();
    graph_ = std::move(graph);
  }

  // Takes the stream out of capture. That fails in turn, but the first error is the one to report.
  static void abandon(at::cuda::CUDAGraph& graph) {
    try {
      graph.capture_end();
    } catch (const c10::Error&) {
      static_cast<void>(cudaGetLastError());
    }
  }

  Step step_;
  CUDAStream stream_;
  bool warm_ = false;
  std::unique_ptr<at::cuda::CUDAGraph> graph_;
};

}  // namespace

Step captured(Device device, Step step) {
  return [replay = std::make_shared<Replay>(device, std::move(step))] { replay->run(); };
}

void concurrently(Device device, const Step& main, const Step& side) {
  const CUDAStream trunk = c10::cuda::getCurrentCUDAStream(device.index());
  // The high-priority pool never hands out a stream that a Replay captures on.
  const CUDAStream branch = c10::cuda::getStreamFromPool(true, device.index());
  make_wait(branch, trunk);
  main();
  {
    const c10::cuda::CUDAStreamGuard guard(branch);
    side();
  }
  make_wait(trunk, branch);
}

}  // namespace ml::cuda
