// A Perceptron's gradients, on Hopper. A group of warps takes 64 units of the first layer through a
// slice of the rows, and sums the gradients of all weights into and out of them in its registers.
//
// Its products have those units as their rows. So the units' activations, which it computes again,
// and their gradients both arrive in the form in which the sums over the rows take them.
#include <ml/core/detail/patch.cuh>
#include <ml/core/device/launch.cuh>

#include "core/nn/cuda/perceptron_backward.hpp"
#include "core/nn/cuda/weight_ring.cuh"

namespace ml::cuda {
namespace {

using namespace hopper;

constexpr int kRing = 3;
constexpr int kSetBytes = (1 + kMostPatches) * kSlabBytes;  // of the first layer, then the second

// Adds the workers' gradients of the last layer that fall to this slice, with many reads in flight.
template <int kQuadsAtOnce = 3, int kWorkersAtOnce = 4>
__device__ void fold_last(const PerceptronBackward& work, int slice, int part) {
  constexpr int kQuads = PerceptronPass::kLastFloats / 4;
  constexpr int kRowQuads = PerceptronWeights::kMostOutputs / 4;
  const PerceptronWeights& weights = work.pass.weights;
  const auto* workers = reinterpret_cast<const float4*>(work.pass.last_gradients);
  auto* result = reinterpret_cast<float4*>(work.last + std::int64_t{slice} * work.slice_stride);
  const int threads = work.parts * static_cast<int>(blockDim.x);
  const int bias = weights.second_width * kRowQuads;
#pragma unroll 1
  for (int first = part * blockDim.x + threadIdx.x; first < bias + kRowQuads;
       first += kQuadsAtOnce * threads) {
    float4 sums[kQuadsAtOnce] = {};
#pragma unroll 1
    for (int worker = slice; worker < work.pass.workers; worker += kWorkersAtOnce * work.slices) {
#pragma unroll
      for (int n = 0; n < kQuadsAtOnce * kWorkersAtOnce; ++n) {
        const int at = first + n % kQuadsAtOnce * threads;
        const int quad = at < bias ? at : kQuads - kRowQuads + at % kRowQuads;
        const int from = worker + n / kQuadsAtOnce * work.slices;
        const float4 own = from < work.pass.workers ? workers[from * kQuads + quad] : float4{};
        float4& sum = sums[n % kQuadsAtOnce];
        sum = {sum.x + own.x, sum.y + own.y, sum.z + own.z, sum.w + own.w};
      }
    }
#pragma unroll
    for (int n = 0; n < kQuadsAtOnce; ++n) {
      const int at = first + n * threads;
      if (at < bias + kRowQuads && at % kRowQuads * 4 < weights.outputs) {
        result[at / kRowQuads * weights.outputs / 4 + at % kRowQuads] = sums[n];
      }
    }
  }
}

// kSlabs cover the second layer.
template <class T, int kSlabs>
__device__ void run_block(const PerceptronBackward& work) {
  const PerceptronWeights& weights = work.pass.weights;
  const int part = static_cast<int>(blockIdx.x) % work.parts;
  const int slice = static_cast<int>(blockIdx.x) / work.parts;
  const int group = own_group();
  const int unit = (part * work.groups + group) * kSlab;
  const Address own = first_slab() + (kRing + group) * kSetBytes;
  const Address ones = first_slab() + (kRing + work.groups) * kSetBytes;
  const Barrier arrival{ones + 1024 + 8 * group};
  WeightRing rows(kRing, kSetBytes, first_slab(), ones + 1040);
  WeightRing requests = rows;
  const int stride = work.slices * kSlab;
  const auto request = [&](int row) {
    if (threadIdx.x == 0 && row < work.pass.rows) {
      requests.fill(1 + kSlabs, [&](int index, Address slab, Barrier filled) {
        load(slab, index == 0 ? work.input : work.second_gradient, 0, row,
             max(index - 1, 0) * kSlab, filled);
      });
    }
    __syncwarp();
  };

  if (threadIdx.x == 0) rows.initialize(4 * work.groups);
  if (threadIdx.x % 128 == 0) arrival.initialize();
  if (threadIdx.x < 2) prefetch(threadIdx.x == 0 ? work.input : work.second_gradient);
  for (int at = threadIdx.x; at < 512; at += blockDim.x) pointer<T>(ones)[at] = T(1.0F);
  publish();
  __syncthreads();
  // The forward kernel lets this one start only once the weights are written.
  if (threadIdx.x % 128 == 0) {
    arrival.expect((1 + kSlabs) * kSlabBytes);
    load(own, weights.first, 0, 0, unit, arrival);
    for (int k = 0; k < kSlabs; ++k) {
      load(own + (1 + k) * kSlabBytes, weights.second, 0, unit, k * kSlab, arrival);
    }
  }
  await_earlier_kernels(work.launches_next);
  for (int ahead = 0; ahead < kRing - 1; ++ahead) request(slice * kSlab + ahead * stride);
  fold_last(work, slice, part);
  arrival.wait(0);

  Sums<> first;
  Sums<> second[kMostPatches];
  ColumnSums second_bias;  // of the second layer's columns from `unit` on
  first.pin();
  for (Sums<>& sums : second) sums.pin();
  second_bias.pin();
  const int bias_slab = min(unit / kSlab, kSlabs - 1);
#pragma unroll 1
  for (int row = slice * kSlab; row < work.pass.rows; row += stride) {
    const auto input = Operand::at(rows.take());
    const auto second_of = [](Operand set, int k) { return set + (1 + k) * kSlabBytes; };
    Sums<> sums;
    multiply(
        [&] {
          sums.add_slabs<T, true, false>(Operand::at(own), input, /*is_first=*/true);
          second_bias.add_slab<T>(second_of(input, bias_slab), ones);
        },
        sums, second_bias);
    const auto activations = Patch<T>::rectified(sums);
    multiply(
        [&] {
          each_patch(kSlabs, [&](int k) {
            sums.add_slabs<T, false, false>(second_of(Operand::at(own), k), second_of(input, k),
                                            /*is_first=*/k == 0);
            second[k].add_slabs<T, true>(activations.pairs, second_of(input, k));
          });
        },
        sums, second[0], second[1], second[2], second[3]);
    request(row + (kRing - 1) * stride);
    const Patch<T> gradient = activations.gate(sums);
    multiply([&] { first.add_slabs<T, true>(gradient.pairs, input); }, first);
    rows.release();
  }

  const std::int64_t offset = std::int64_t{slice} * work.slice_stride;
  const int units = weights.first_width - unit;
  const int width = weights.second_width;
  each_patch(kSlabs, [&](int k) {
    second[k].write(work.second + offset + unit * width + k * kSlab, width, units,
                    width - k * kSlab);
  });
  second_bias.write(work.second + offset + weights.first_width * width + unit, width - unit);
#pragma unroll
  for (int n = 0; n < 32; ++n) {
    const int row = own_row() + n / 2 % 2 * 8;
    const int input = own_column() + n / 4 * 8 + n % 2;
    if (row < units && input <= weights.one) {
      work.first[offset + input * weights.first_width + unit + row] = first.at[n];
    }
  }
}

template <class T, int kSlabs>
__global__ void __launch_bounds__(256, 1)
    perceptron_backward([[maybe_unused]] const __grid_constant__ PerceptronBackward work) {
  ML_ON_HOPPER(run_block<T, kSlabs>(work));
}

template <class T>
auto kernel_for(int second_width) {
  return second_width <= 2 * kSlab ? perceptron_backward<T, 2> : perceptron_backward<T, 4>;
}

}  // namespace

void launch_backward(const Card& card, const PerceptronBackward& work) {
  const int width = work.pass.weights.second_width;
  enqueue(card.precision == Precision::kBf16 ? kernel_for<__nv_bfloat16>(width)
                                             : kernel_for<__half>(width),
          card.stream, work.parts * work.slices, 128 * work.groups,
          (kRing + work.groups) * kSetBytes + 3072, work);
}

}  // namespace ml::cuda
