// A whole forward or backward pass in one launch, on Hopper. A block takes 64 or 128 rows through
// every stage, with their activations in shared memory. Its four groups of warps share out each
// stage's columns, and for each a further warp streams the weights, ahead into the next stage.
#include <ml/core/device/launch.cuh>
#include <ml/core/nn/detail/fragment.cuh>

#include "core/nn/cuda/sm90/chain.hpp"
#include "core/nn/cuda/sm90/weight_ring.cuh"

namespace ml::cuda {
namespace {

constexpr int kWorkers = 128 * Chain::kGroups;
constexpr int kThreads = kWorkers + 32 * Chain::kGroups;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

using hopper::Address;
using hopper::Barrier;
using hopper::WeightRing;

constexpr int kRingBarrierBytes = Chain::kMaxRing * WeightRing::kBarrierBytes;

// One group's slabs of weights, in the order in which its jobs use them.
__device__ void stream(const Chain& chain, int group, int pass, WeightRing& ring) {
  for (int index = group; index < chain.job_count; index += Chain::kGroups) {
    const Chain::Job job = chain.jobs[index];
    for (int slab = 0; slab < job.slabs; ++slab) {
      const int depth = job.first_depth + slab * kSlab;
      ring.fill(1, [&](int /*index*/, Address to, Barrier arrival) {
        hopper::load(to, chain.weights[job.layer], pass, chain.backward ? job.column : depth,
                     chain.backward ? depth : job.column, arrival);
      });
    }
  }
}

// A group's work on one job.
template <class T, int kTiles, bool kBackward>
class JobWork {
 public:
  static constexpr int kBufferSlabBytes = kTiles * kSlabBytes;

  // The bias is read now, so that the epilogue does not wait for it.
  __device__ JobWork(const Chain::Job& job, const T* weights) : job_(job) {
    if constexpr (kBackward) return;
    const auto* bias = reinterpret_cast<const Pair<T>*>(weights + job.bias) + threadIdx.x % 4;
    each_piece([&](int piece) { bias_[piece] = bias[4 * piece]; });
  }

  __device__ void multiply(Address source, WeightRing& ring) {
    auto rows = hopper::Operand::at(source) + job_.first_slab * kBufferSlabBytes;
    for (int slab = 0; slab < job_.slabs; ++slab, rows = rows + kBufferSlabBytes) {
      const auto weights = hopper::Operand::at(ring.take());
      for (hopper::Sums<>& sums : sums_) sums.pin();
      hopper::begin_products();
#pragma unroll
      for (int depth = 0; depth < kSlab; depth += 16) {
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile) {
          sums_[tile].template add<T, false, !kBackward>(rows + (tile * kSlabBytes + 2 * depth),
                                                         weights + depth * (kBackward ? 2 : 128));
        }
      }
      hopper::close_products();
      hopper::await_products();
      for (hopper::Sums<>& sums : sums_) sums.pin();
      ring.release();
    }
  }

  // Forward through the ReLU, or backward through its gate, which `target` holds until now.
  __device__ void write(Address target) const {
    const unsigned row = threadIdx.x % 128 / 32 * 16 + threadIdx.x % 16;
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      if (16 * block >= job_.columns) return;
      const unsigned piece = job_.to / 8 + 2 * block + threadIdx.x % 32 / 16;
      const Address place =
          target + piece / 8 * kBufferSlabBytes + row * 128 + (piece ^ row) % 8 * 16;
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        std::uint32_t pairs[4] = {};
        if constexpr (kBackward) hopper::read_blocks(place + tile * kSlabBytes, pairs);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const float2 value = finished(tile, 2 * block + i / 2, i % 2);
          const std::uint32_t open = kBackward ? positive_in<T>(pairs[i]) : ~0U;
          pairs[i] = open & pack<T, !kBackward>(value.x, value.y);
        }
        hopper::write_blocks(place + tile * kSlabBytes, pairs);
      }
    }
  }

  // Into the first `rows` rows of an fp32 matrix.
  __device__ void write(float* output, int width, int rows) const {
#pragma unroll
    for (int band = 0; band < 2 * kTiles; ++band) {
      const int row =
          band / 2 * kSlab + threadIdx.x % 128 / 32 * 16 + band % 2 * 8 + threadIdx.x % 32 / 4;
      auto* pairs = reinterpret_cast<float2*>(output + row * width + job_.to) + threadIdx.x % 4;
      if (row < rows)
        each_piece([&](int piece) { pairs[4 * piece] = finished(band / 2, piece, band % 2); });
    }
  }

 private:
  // Of 8 columns. Most jobs are whole, and skip the tests.
  template <class Visit>
  __device__ void each_piece(Visit visit) const {
    if (job_.columns == kSlab) {
#pragma unroll
      for (int piece = 0; piece < 8; ++piece) visit(piece);
      return;
    }
#pragma unroll
    for (int piece = 0; piece < 7; ++piece) {
      if (8 * piece < job_.columns) visit(piece);
    }
  }

  __device__ float2 finished(int tile, int piece, int half) const {
    const float* two = &sums_[tile].at[4 * piece + 2 * half];
    if constexpr (kBackward) return {job_.scale * two[0], job_.scale * two[1]};
    return {two[0] + __low2float(bias_[piece]), two[1] + __high2float(bias_[piece])};
  }

  const Chain::Job job_;
  Pair<T> bias_[8] = {};
  hopper::Sums<> sums_[kTiles];
};

template <class T, int kTiles, bool kBackward>
__device__ void run_block(const Chain& chain) {
  constexpr int kBytes = JobWork<T, kTiles, kBackward>::kBufferSlabBytes;
  Address source = hopper::first_slab();
  Address target = source + chain.buffer_slabs[0] * kBytes;
  const Address rings = target + chain.buffer_slabs[1] * kBytes;
  const Address barriers = rings + Chain::kGroups * chain.ring * kSlabBytes;
  const Barrier input{barriers + Chain::kGroups * kRingBarrierBytes};
  const Barrier gate{input.at + 8};

  const int pass = static_cast<int>(blockIdx.x) % chain.passes;
  // Backward, the last rows come first: the forward pass has left them in the cache.
  const int block = static_cast<int>(kBackward ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  const int first_row = block / chain.passes * kTiles * kSlab;
  const int thread = static_cast<int>(threadIdx.x);
  const int warp = __shfl_sync(~0U, thread / 32, 0);  // tells the compiler that its threads agree
  const bool streams = warp >= kWorkers / 32;
  const int group = streams ? warp - kWorkers / 32 : warp / 4;
  const bool copies = thread == kWorkers - 1;  // the activations
  const bool keeps = copies && pass < chain.kept_passes;
  WeightRing ring(chain.ring, kSlabBytes, rings + group * chain.ring * kSlabBytes,
                  barriers + group * kRingBarrierBytes);
  if (streams && thread % 32 == 0) ring.initialize(/*warps=*/4);
  if (thread < chain.layer_count) hopper::prefetch(chain.weights[thread]);
  if (copies) {
    input.initialize();
    gate.initialize();
    hopper::prefetch(chain.input);
    for (int index = 0; index < chain.stage_count && chain.stages[index].slabs > 0; ++index) {
      if (keeps) hopper::prefetch(chain.results[index]);
      if (kBackward) hopper::prefetch(chain.gates[index]);
    }
  }
  // What a stage leaves unwritten meets weights of 0, so it must not be a NaN.
  for (Address at = source + 16 * thread; chain.is_ragged && at < rings; at += 16 * kThreads) {
    *static_cast<uint4*>(__cvta_shared_to_generic(at)) = {};
  }
  hopper::publish();
  __syncthreads();

  await_earlier_kernels(chain.launches_next);
  if (streams) {
    if (thread % 32 == 0) stream(chain, group, pass, ring);
    return;
  }
  if (copies) {
    input.expect(chain.input_slabs * kBytes);
    for (int slab = 0; slab < chain.input_slabs; ++slab) {
      hopper::load(source + slab * kBytes, chain.input, pass, first_row, slab * kSlab, input);
    }
  }

  for (int index = 0, job = group; index < chain.stage_count; ++index) {
    const Chain::Stage stage = chain.stages[index];
    if (kBackward && copies) {
      gate.expect(stage.slabs * kBytes);
      for (int slab = 0; slab < stage.slabs; ++slab) {
        hopper::load(target + slab * kBytes, chain.gates[index], pass, first_row, slab * kSlab,
                     gate);
      }
    }
    __syncwarp();
    if (index == 0) input.wait(0);
    for (; job < stage.end_job; job += Chain::kGroups) {
      JobWork<T, kTiles, kBackward> work(
          chain.jobs[job],
          static_cast<const T*>(chain.all_weights) + std::int64_t{pass} * chain.pass_weights);
      work.multiply(source, ring);
      if (kBackward) gate.wait(index % 2);
      if (kBackward || stage.slabs > 0) {
        work.write(target);
      } else {
        work.write(
            chain.output + (std::int64_t{pass} * chain.rows + first_row) * chain.output_width,
            chain.output_width, chain.rows - first_row);
      }
    }
    hopper::publish();
    if (keeps) hopper::await_stores();  // the next stage writes over `source`
    hopper::sync_first(kWorkers);
    for (int slab = 0; keeps && slab < stage.slabs; ++slab) {
      hopper::store(target + slab * kBytes, chain.results[index], pass, first_row, slab * kSlab);
    }
    if (keeps) hopper::close_stores();
    const Address read = source;
    source = target;
    target = read;
  }
  if (keeps) hopper::await_stores();
}

#endif

template <bool kShared, class T, int kTiles, bool kBackward>
__global__ void __launch_bounds__(kThreads, 1)
    run_chain(const __grid_constant__ Runs<kShared, Chain> runs) {
  if (runs.takes_part()) ML_ON_HOPPER(run_block<T, kTiles, kBackward>(runs.own()));
}

template <class T, int kTiles>
Forms<Chain> direction_of(const Chain& chain) {
  if (chain.backward) return {run_chain<false, T, kTiles, true>, run_chain<true, T, kTiles, true>};
  return {run_chain<false, T, kTiles, false>, run_chain<true, T, kTiles, false>};
}

template <class T>
Forms<Chain> kernel_for(const Chain& chain) {
  return chain.tiles == 1 ? direction_of<T, 1>(chain) : direction_of<T, 2>(chain);
}

}  // namespace

void launch_chain(const Card& card, const Chain& chain) {
  enqueue(card.precision == Precision::kBf16 ? kernel_for<__nv_bfloat16>(chain)
                                             : kernel_for<__half>(chain),
          card.stream, chain.blocks(), kThreads, chain.shared_bytes(), chain);
}

}  // namespace ml::cuda
