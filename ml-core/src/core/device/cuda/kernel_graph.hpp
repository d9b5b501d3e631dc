#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include <cuda_runtime_api.h>

#include <ml/core/device/detail/kernel_call.hpp>

namespace ml::cuda {

struct DestroyGraph {
  void operator()(cudaGraph_t graph) const { cudaGraphDestroy(graph); }
  void operator()(cudaGraphExec_t graph) const { cudaGraphExecDestroy(graph); }
};
using OwnedGraph = std::unique_ptr<std::remove_pointer_t<cudaGraph_t>, DestroyGraph>;
using ExecutableGraph = std::unique_ptr<std::remove_pointer_t<cudaGraphExec_t>, DestroyGraph>;

ExecutableGraph instantiate(cudaGraph_t graph);

// A captured graph as plain data, where all its nodes are kernels that a population can share.
struct KernelGraph {
  struct Launch {
    SharedKernel kernel;
    int blocks;
    int threads;
    int shared_bytes;

    bool operator==(const Launch&) const = default;
  };

  // Between two launches. The rest is a cudaGraphEdgeData, which says whether they may overlap.
  struct Edge {
    int from;
    int to;
    unsigned char from_port;
    unsigned char type;

    auto operator<=>(const Edge&) const = default;
  };

  std::vector<Launch> launches;
  std::vector<Edge> edges;
  std::vector<std::vector<std::byte>> arguments;  // of each launch

  bool has_shape_of(const KernelGraph& other) const {
    return launches == other.launches && edges == other.edges;
  }
};

// The parts of one run's iteration.
using KernelGraphs = std::vector<std::shared_ptr<const KernelGraph>>;

int launches_in(const KernelGraphs& parts);

// One graph for several of one shape. The i-th takes part while `mask`, which is on the device, has
// the bit i.
ExecutableGraph merge(std::span<const KernelGraph* const> runs, const unsigned* mask);

// Notes the kernels that this thread captures while it lives.
class KernelRecorder {
 public:
  KernelRecorder();
  ~KernelRecorder();
  KernelRecorder(const KernelRecorder&) = delete;
  KernelRecorder& operator=(const KernelRecorder&) = delete;

  // Of a call that was just queued on `stream`, for this thread's recorder if it has one.
  static void note(cudaStream_t stream, const KernelCall& call, const void* arguments);

  // Null where the graph has a node that was not noted.
  std::shared_ptr<const KernelGraph> kernels_of(cudaGraph_t graph) const;

 private:
  KernelGraph noted_;
  std::map<cudaGraphNode_t, int> indices_;
};

}  // namespace ml::cuda
