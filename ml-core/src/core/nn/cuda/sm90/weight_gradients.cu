// The gradients of all layers' weights in one launch, on Hopper. A block sums one slice of the rows
// for 128 by 128 weights, and each of its four groups of warps takes a quarter of those.
#include <ml/core/device/launch.cuh>
#include <ml/core/nn/detail/fragment.cuh>

#include "core/nn/cuda/sm90/weight_gradients.hpp"

namespace ml::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kStageBytes = 4 * kSlabBytes;  // two slabs of x, then two of dy
constexpr int kOtherBytes = 3072;            // ones, barriers and room to align

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

using hopper::Address;
using hopper::Barrier;

template <class T>
__device__ void run_block(const WeightGradients& work) {
  const int tile = static_cast<int>(blockIdx.x) % work.tiles;
  const int slice = static_cast<int>(blockIdx.x) / work.tiles;
  int index = work.layer_count - 1;
  while (tile < work.layers[index].first_tile) --index;
  const WeightGradients::Layer& layer = work.layers[index];
  const int across = ceil_div(layer.outputs, WeightGradients::kTile);
  const int part = (tile - layer.first_tile) % layer.parts;
  const int m = (tile - layer.first_tile) / layer.parts / across * WeightGradients::kTile;
  const int n = (tile - layer.first_tile) / layer.parts % across * WeightGradients::kTile;
  const int slice_rows = round_up(ceil_div(work.rows, work.slices), kSlab);
  const int first_row = slice * slice_rows;
  const int end_row = min(first_row + slice_rows, work.rows);

  const Address slabs = hopper::first_slab();
  const Address ones = slabs + work.stages * kStageBytes;
  const auto arrival = [&](int stage) { return Barrier{ones + 1024 + 8 * stage}; };
  const int x_slabs = m + kSlab < layer.inputs ? 2 : 1;
  const int dy_slabs = n + kSlab < layer.outputs ? 2 : 1;
  const auto request = [&](int stage, int row) {
    if (threadIdx.x == 0 && row < end_row) {
      arrival(stage).expect((x_slabs + dy_slabs) * kSlabBytes);
      const Address to = slabs + stage * kStageBytes;
      for (int i = 0; i < x_slabs; ++i)
        hopper::load(to + i * kSlabBytes, work.x[index], 0, row, m + i * kSlab, arrival(stage));
      for (int i = 0; i < dy_slabs; ++i)
        hopper::load(to + (2 + i) * kSlabBytes, work.dy[index], part, row, n + i * kSlab,
                     arrival(stage));
    }
    __syncwarp();
  };

  if (static_cast<int>(threadIdx.x) < work.stages) arrival(threadIdx.x).initialize();
  if (threadIdx.x < 2) hopper::prefetch(threadIdx.x == 0 ? work.x[index] : work.dy[index]);
  if (threadIdx.x == 32) hopper::prefetch(work.results[index]);
  hopper::pointer<T>(ones)[threadIdx.x] = T(1.0F);
  hopper::publish();
  __syncthreads();
  await_earlier_kernels(work.launches_next);
  for (int stage = 0; stage < work.stages; ++stage) request(stage, first_row + stage * kSlab);

  const int group = hopper::own_group();
  const int down = group / 2;
  const int right = group % 2;
  const bool has_work = down < x_slabs && right < dy_slabs;
  const bool sums_bias = has_work && m + down == 0;
  hopper::Sums<> sums;
  hopper::ColumnSums bias;
  sums.pin();
  bias.pin();
  for (int row = first_row, stage = 0, phase = 0; row < end_row; row += kSlab) {
    const auto x = hopper::Operand::at(slabs) + (stage * kStageBytes + down * kSlabBytes);
    const auto dy = hopper::Operand::at(slabs) + (stage * kStageBytes + (2 + right) * kSlabBytes);
    arrival(stage).wait(phase);
    const auto add_weights = [&] { sums.add_slabs<T, true, true>(x, dy); };
    if (sums_bias) {
      hopper::multiply([&] { add_weights(), bias.add_slab<T>(dy, ones); }, sums, bias);
    } else if (has_work) {
      hopper::multiply(add_weights, sums);
    }
    const int ahead = row + work.stages * kSlab;
    if (ahead < end_row) __syncthreads();
    request(stage, ahead);
    if (++stage < work.stages) continue;
    stage = 0;
    phase ^= 1;
  }

  const int input = m + down * kSlab;
  const int output = n + right * kSlab;
  const int result = part * work.slices + slice;
  __syncthreads();
  if (!has_work) return;
  const Address passage = slabs + group * kSlabBytes;
  hopper::Outlet{work.results[index], result, input, output}.send(
      passage, 1, [&] { hopper::Fragment<T>::of(sums).write(passage); });
  if (sums_bias) {
    bias.write(static_cast<T*>(layer.bias) + std::int64_t{result} * work.slice_stride + output,
               layer.outputs - output);
  }
  hopper::await_stores();
}

#endif

template <bool kShared, class T>
__global__ void __launch_bounds__(kThreads, 2)
    sum_weight_gradients(const __grid_constant__ Runs<kShared, WeightGradients> runs) {
  if (runs.takes_part()) ML_ON_HOPPER(run_block<T>(runs.own()));
}

template <class T>
Forms<WeightGradients> kernel_for() {
  return {sum_weight_gradients<false, T>, sum_weight_gradients<true, T>};
}

}  // namespace

void launch_weight_gradients(const Card& card, const WeightGradients& work) {
  enqueue(card.precision == Precision::kBf16 ? kernel_for<__nv_bfloat16>() : kernel_for<__half>(),
          card.stream, work.tiles * work.slices, kThreads, work.stages * kStageBytes + kOtherBytes,
          work);
}

}  // namespace ml::cuda
