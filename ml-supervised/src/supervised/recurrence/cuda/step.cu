// A block holds a strip of one head's columns in registers, so the state is read once and written
// once. With S the state before the step and d its decay,
//
//   n = beta (v - d S^T k),   y = d S^T q + (k . q) n,
//
// so all three sums over the rows are taken together, behind a single barrier.
#include <cstdint>

#include <ml/core/device/launch.cuh>

#include "supervised/recurrence/step.hpp"

namespace ml::supervised {
namespace {

template <int kWidth>
struct alignas(kWidth * sizeof(float)) Piece {
  float at[kWidth];
};

// A thread has kRows pieces of kWidth columns, and kLanes threads lie side by side.
template <int kWidth, int kLanes, int kRows>
struct Strip {
  static constexpr int kColumns = kWidth * kLanes;
  static constexpr int kWarpRows = kRows * 32 / kLanes;
  static constexpr int kMaxWarps = 256 / kWarpRows;
};

template <int kLanes>
__device__ float sum_over_warp_rows(float value) {
  for (int distance = kLanes; distance < 32; distance *= 2) {
    value += __shfl_xor_sync(0xFFFFFFFFU, value, distance);
  }
  return value;
}

template <int kWidth, int kLanes, int kRows>
__global__ void __launch_bounds__(32 * Strip<kWidth, kLanes, kRows>::kMaxWarps)
    step_strip(const StepArguments step, int strips) {
  using Shape = Strip<kWidth, kLanes, kRows>;
  using Values = Piece<kWidth>;
  __shared__ Values recalled_by_warp[Shape::kMaxWarps][kLanes];
  __shared__ Values read_by_warp[Shape::kMaxWarps][kLanes];
  __shared__ float overlap_by_warp[Shape::kMaxWarps];

  const std::int64_t head = blockIdx.x / strips;
  const int lane = threadIdx.x % kLanes;
  const int column = (blockIdx.x % strips) * Shape::kColumns + lane * kWidth;
  const int first_row = threadIdx.x / kLanes;
  const int row_stride = blockDim.x / kLanes;
  const bool has_column = column < step.values;
  float* state = step.state + head * step.keys * step.values + column;
  cuda::await_earlier_kernels();

  Values held[kRows] = {};
  float k[kRows] = {};
  float q[kRows] = {};
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const int row = first_row + i * row_stride;
    if (row >= step.keys || !has_column) continue;
    held[i] = *reinterpret_cast<const Values*>(state + row * step.values);
    k[i] = step.k[head * step.keys + row];
    q[i] = step.q[head * step.keys + row];
  }
  Values written = {};
  if (has_column) written = *reinterpret_cast<const Values*>(step.v + head * step.values + column);
  const float decay = expf(step.g[head]);
  const float beta = step.beta != nullptr ? step.beta[head] : 0;

  Values recalled = {};
  Values read = {};
  float overlap = 0;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    overlap += k[i] * q[i];
    for (int j = 0; j < kWidth; ++j) {
      recalled.at[j] += k[i] * held[i].at[j];
      read.at[j] += q[i] * held[i].at[j];
    }
  }
  overlap = sum_over_warp_rows<kLanes>(overlap);
  for (int j = 0; j < kWidth; ++j) {
    recalled.at[j] = sum_over_warp_rows<kLanes>(recalled.at[j]);
    read.at[j] = sum_over_warp_rows<kLanes>(read.at[j]);
  }
  if (threadIdx.x % 32 < kLanes) {
    recalled_by_warp[threadIdx.x / 32][lane] = recalled;
    read_by_warp[threadIdx.x / 32][lane] = read;
    if (lane == 0) overlap_by_warp[threadIdx.x / 32] = overlap;
  }
  __syncthreads();
  if (!has_column) return;

  const int warps = blockDim.x / 32;
  if (step.beta != nullptr) {
    recalled = {};
    for (int warp = 0; warp < warps; ++warp) {
      const Values part = recalled_by_warp[warp][lane];
      for (int j = 0; j < kWidth; ++j) recalled.at[j] += part.at[j];
    }
    for (int j = 0; j < kWidth; ++j)
      written.at[j] = beta * (written.at[j] - decay * recalled.at[j]);
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const int row = first_row + i * row_stride;
    for (int j = 0; j < kWidth; ++j) held[i].at[j] = decay * held[i].at[j] + k[i] * written.at[j];
    if (row < step.keys) *reinterpret_cast<Values*>(state + row * step.values) = held[i];
  }

  if (first_row > 0) return;
  read = {};
  overlap = 0;
  for (int warp = 0; warp < warps; ++warp) {
    const Values part = read_by_warp[warp][lane];
    overlap += overlap_by_warp[warp];
    for (int j = 0; j < kWidth; ++j) read.at[j] += part.at[j];
  }
  for (int j = 0; j < kWidth; ++j) read.at[j] = decay * read.at[j] + overlap * written.at[j];
  *reinterpret_cast<Values*>(step.output + head * step.values + column) = read;
}

template <int kWidth, int kLanes, int kRows>
void enqueue_strips(void* stream, int heads, const StepArguments& step) {
  using Shape = Strip<kWidth, kLanes, kRows>;
  const int strips = ceil_div(step.values, Shape::kColumns);
  cuda::enqueue(step_strip<kWidth, kLanes, kRows>, stream, heads * strips,
                32 * ceil_div(step.keys, Shape::kWarpRows), 0, step, strips);
}

bool is_aligned(const float* address) {
  return reinterpret_cast<std::uintptr_t>(address) % sizeof(Piece<4>) == 0;
}

}  // namespace

void cuda_step(void* stream, int heads, const StepArguments& step) {
  if (step.values % 4 == 0 && is_aligned(step.state) && is_aligned(step.v) &&
      is_aligned(step.output)) {
    return enqueue_strips<4, 16, 8>(stream, heads, step);
  }
  enqueue_strips<1, 32, 16>(stream, heads, step);
}

}  // namespace ml::supervised
