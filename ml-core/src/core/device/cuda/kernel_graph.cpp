#include "core/device/cuda/kernel_graph.hpp"

#include <algorithm>
#include <cstring>

#include <c10/cuda/CUDAException.h>

#include <ml/base/host_device.hpp>

#include "core/device/cuda/enqueue.hpp"

namespace ml::cuda {
namespace {

thread_local KernelRecorder* recorder = nullptr;

cudaGraphNode_t add_launch(cudaGraph_t graph, std::span<const KernelGraph* const> runs,
                           std::size_t index, const unsigned* mask) {
  const auto& [kernel, blocks, threads, shared_bytes] = runs.front()->launches[index];
  std::vector<std::byte> parameter(round_up<std::size_t>(
      kernel.first_argument + (kernel.capacity * kernel.argument_bytes), sizeof mask));
  std::memcpy(parameter.data(), static_cast<const void*>(&mask), sizeof mask);
  auto next = parameter.begin() + kernel.first_argument;
  for (const KernelGraph* run : runs) next = std::ranges::copy(run->arguments[index], next).out;

  prepare_kernel(kernel.function, shared_bytes);
  void* pointer = parameter.data();
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): CUDA only looks the function up
  const cudaKernelNodeParams launch{.func = const_cast<void*>(kernel.function),
                                    .gridDim = dim3(blocks, static_cast<unsigned>(runs.size())),
                                    .blockDim = dim3(threads),
                                    .sharedMemBytes = static_cast<unsigned>(shared_bytes),
                                    .kernelParams = &pointer,
                                    .extra = nullptr};
  cudaGraphNode_t node = nullptr;
  C10_CUDA_CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
  return node;
}

}  // namespace

ExecutableGraph instantiate(cudaGraph_t graph) {
  cudaGraphExec_t ready = nullptr;
  C10_CUDA_CHECK(cudaGraphInstantiate(&ready, graph));
  return ExecutableGraph(ready);
}

int launches_in(const KernelGraphs& parts) {
  int count = 0;
  for (const auto& part : parts) count += static_cast<int>(part->launches.size());
  return count;
}

ExecutableGraph merge(std::span<const KernelGraph* const> runs, const unsigned* mask) {
  cudaGraph_t graph = nullptr;
  C10_CUDA_CHECK(cudaGraphCreate(&graph, 0));
  const OwnedGraph owned(graph);
  std::vector<cudaGraphNode_t> nodes;
  while (nodes.size() < runs.front()->launches.size())
    nodes.push_back(add_launch(graph, runs, nodes.size(), mask));
  for (const KernelGraph::Edge& edge : runs.front()->edges) {
    cudaGraphEdgeData data{};
    data.from_port = edge.from_port;
    data.type = edge.type;
    C10_CUDA_CHECK(cudaGraphAddDependencies(graph, &nodes[edge.from], &nodes[edge.to], &data, 1));
  }
  return instantiate(graph);
}

KernelRecorder::KernelRecorder() { recorder = this; }

KernelRecorder::~KernelRecorder() { recorder = nullptr; }

// What the stream's next node would depend on is the node that was just added.
void KernelRecorder::note(cudaStream_t stream, const KernelCall& call, const void* arguments) {
  if (recorder == nullptr || !call.for_population) return;
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* last = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  C10_CUDA_CHECK(
      cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &last, &edges, &count));
  if (status != cudaStreamCaptureStatusActive || count != 1) return;
  KernelGraph& noted = recorder->noted_;
  recorder->indices_[*last] = static_cast<int>(noted.launches.size());
  noted.launches.push_back({*call.for_population, call.blocks, call.threads, call.shared_bytes});
  const auto* bytes = static_cast<const std::byte*>(arguments);
  noted.arguments.emplace_back(bytes, bytes + call.for_population->argument_bytes);
}

std::shared_ptr<const KernelGraph> KernelRecorder::kernels_of(cudaGraph_t graph) const {
  std::size_t count = 0;
  C10_CUDA_CHECK(cudaGraphGetNodes(graph, nullptr, &count));
  if (count == 0 || count != indices_.size()) return nullptr;

  C10_CUDA_CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
  std::vector<cudaGraphNode_t> from(count);
  std::vector<cudaGraphNode_t> to(count);
  std::vector<cudaGraphEdgeData> data(count);
  if (count > 0)
    C10_CUDA_CHECK(cudaGraphGetEdges(graph, from.data(), to.data(), data.data(), &count));
  const auto kernels = std::make_shared<KernelGraph>(noted_);
  for (std::size_t at = 0; at < count; ++at) {
    kernels->edges.push_back(
        {indices_.at(from[at]), indices_.at(to[at]), data[at].from_port, data[at].type});
  }
  std::ranges::sort(kernels->edges);
  return kernels;
}

}  // namespace ml::cuda
