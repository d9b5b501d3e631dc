#include <cub/block/block_reduce.cuh>

#include <ml/core/device/detail/atomic.hpp>
#include <ml/core/device/launch.cuh>

#include "base/statistics/modes/search.hpp"
#include "core/statistics/kernels.hpp"

namespace ml::modes {
namespace {

// A block as a workgroup. SingleThread, in sample.hpp, documents the operations.
struct Block {
  static constexpr int kThreads = 512;
  __device__ static int rank() { return static_cast<int>(threadIdx.x); }
  __device__ static void sync() { __syncthreads(); }
  __device__ static void add(std::uint64_t& shared, std::uint64_t amount) {
    atomic_add(shared, amount);
  }

  template <class T>
  __device__ static T sum(const T& value) {
    using Reduce = cub::BlockReduce<T, kThreads>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ cub::Uninitialized<T> shared;
    const T total = Reduce(storage).Reduce(value, [](const T& a, const T& b) { return a + b; });
    if (rank() == 0) shared.Alias() = total;
    sync();
    const T received = shared.Alias();
    sync();
    return received;
  }
};

// A block does a sample's whole search, so how many steps that takes never concerns the host.
__global__ __launch_bounds__(Block::kThreads) void solve_rows(Rows rows, ModeOptions options,
                                                              Solution* solutions) {
  __shared__ Grid grid;
  cuda::await_earlier_kernels();
  const int row = static_cast<int>(blockIdx.x);
  Solution solution{NAN, BandwidthFlag::kBadLength};
  if (rows.fits(row)) {
    solution = solve<Block>({rows.row(row), static_cast<int>(rows.lengths[row])}, options, grid);
  }
  if (Block::rank() == 0) solutions[row] = solution;
}

__global__ __launch_bounds__(Block::kThreads) void count_rows(Rows rows, ModeOptions options,
                                                              double bandwidth, int* counts) {
  __shared__ Grid grid;
  cuda::await_earlier_kernels();
  const int row = static_cast<int>(blockIdx.x);
  const int count =
      count_at<Block>({rows.row(row), rows.width}, options.central, bandwidth, options.modes, grid);
  if (Block::rank() == 0) counts[row] = count;
}

}  // namespace

void solve_on_cuda(void* stream, const Rows& rows, const ModeOptions& options,
                   Solution* solutions) {
  cuda::enqueue(solve_rows, stream, rows.batch, Block::kThreads, 0, rows, options, solutions);
}

void count_on_cuda(void* stream, const Rows& rows, const ModeOptions& options, double bandwidth,
                   int* counts) {
  cuda::enqueue(count_rows, stream, rows.batch, Block::kThreads, 0, rows, options, bandwidth,
                counts);
}

}  // namespace ml::modes

namespace ml::cuda {

template void launch(void*, int, const modes::Unpack&);
template void launch(void*, int, const modes::Backward&);
template void launch(void*, int, const modes::Resample&);

}  // namespace ml::cuda
