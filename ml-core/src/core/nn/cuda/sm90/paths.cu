// A whole forward or backward pass in one launch, on Hopper. A group of warps takes 64 rows along
// one path with their activations in registers, while a thread of a further group streams the
// weights. Past its own columns a segment may compute those of the next path; they meet weights of
// 0.
#include <ml/core/device/launch.cuh>
#include <ml/core/nn/detail/fragment.cuh>

#include "core/nn/cuda/sm90/paths.hpp"
#include "core/nn/cuda/sm90/weight_ring.cuh"

namespace ml::cuda {
namespace {

using namespace hopper;

constexpr int kSetBytes = kMaxFragments * kSlabBytes;
constexpr int kBiasBytes = Biases<__half>::kBytes + 1024;
static_assert(Paths::kMaxWidth == kMaxFragments * kSlab);

template <class T, bool kBackward>
class PathBlock {
 public:
  __device__ explicit PathBlock(const Paths& paths)
      : paths_(paths),
        head_(static_cast<int>(blockIdx.x) % paths.heads),
        pass_(static_cast<int>(blockIdx.x) / paths.heads % paths.passes),
        first_row_(static_cast<int>(blockIdx.x) / (paths.heads * paths.passes) * paths.groups *
                   kSlab),
        group_(own_group()),
        biases_{first_slab() + (paths.ring + paths.groups) * kSetBytes},
        arrival_{biases_.at + kBiasBytes},
        ring_(paths.ring, kSetBytes, first_slab(), arrival_.at + 8) {}

  __device__ void run() {
    if (threadIdx.x == 0) ring_.initialize(4 * paths_.groups);
    if (threadIdx.x == 32) {
      arrival_.initialize();
      prefetch(paths_.maps[0]);
    }
    if (threadIdx.x < 64) pointer<uint4>(biases_.at + Biases<T>::kBytes)[threadIdx.x] = {};
    if (const int index = static_cast<int>(threadIdx.x) - 64;
        index >= 0 && index < paths_.segment_count) {
      prefetch(paths_.maps[segment(index).weights]);
      prefetch(paths_.maps[max(segment(index).result, 0)]);
    }
    publish();
    __syncthreads();
    if (group_ == paths_.groups) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
      if (!kBackward) await_earlier_kernels(paths_.launches_next);
      if (threadIdx.x % 128 == 0) stream();
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
      await_earlier_kernels(paths_.launches_next);
      follow();
    }
  }

 private:
  using Fragments = Fragment<T>[kMaxFragments];

  __device__ const Paths::Segment& segment(int index) const {
    return paths_.segments[head_][index];
  }
  __device__ static int slabs_of(const Paths::Segment& segment) {
    return segment.columns > 2 * kSlab ? 4 : 2;
  }
  __device__ int own_first_row() const { return first_row_ + group_ * kSlab; }

  // A set of slabs for each group to read and write through.
  __device__ Address passage(int group) const {
    return first_slab() + (paths_.ring + group) * kSetBytes;
  }

  // Backward, the weights have been there since the forward pass started.
  __device__ void stream() {
    for (int index = 0; index < paths_.segment_count; ++index) {
      const Paths::Segment own = segment(index);
      for (int k = 0; k < own.depth_slabs; ++k) {
        ring_.fill(slabs_of(own), [&](int n, Address slab, Barrier filled) {
          const int depth = own.first_depth + k * kSlab;
          const int column = own.first_column + n * kSlab;
          load(slab, paths_.maps[own.weights], pass_, kBackward ? column : depth,
               kBackward ? depth : column, filled);
        });
      }
      if (kBackward && index == 0) await_earlier_kernels(paths_.launches_next);
      for (int group = 0; kBackward && group < paths_.groups; ++group) {
        ring_.fill(slabs_of(own), [&](int n, Address slab, Barrier filled) {
          load(slab, paths_.maps[own.gate], 0, first_row_ + group * kSlab,
               own.first_gate + n * kSlab, filled);
        });
      }
    }
  }

  __device__ void follow() {
    Fragments fragments = {};
    kBackward ? read_gradient(fragments) : read_input(fragments);
#pragma unroll 1
    for (int index = 0; index < paths_.segment_count; ++index) {
      slabs_of(segment(index)) == 4 ? run_segment<4>(fragments, index)
                                    : run_segment<2>(fragments, index);
    }
    await_stores();
  }

  __device__ __forceinline__ void read_input(Fragments& fragments) const {
    const T* weights =
        static_cast<const T*>(paths_.all_weights) + std::int64_t{pass_} * paths_.pass_weights;
#pragma unroll 1
    for (int index = threadIdx.x / 32; index < Biases<T>::kLayers; index += 4 * paths_.groups) {
      const Paths::Segment& own = segment(min(index, Paths::kMaxSegments - 1));
      biases_.fetch(index, weights + own.bias, index < paths_.segment_count ? own.columns : 0);
    }
    // Through shared memory, so that one copy of this code reads every fragment.
    const int count = segment(0).depth_slabs;
    const Address slabs = passage(group_);
    const bool keeps = pass_ < paths_.kept_passes && head_ == 0;
    Outlet{paths_.maps[0], pass_, own_first_row(), 0}.send(slabs, keeps ? count : 0, [&] {
#pragma unroll 1
      for (int n = 0; n < count; ++n) {
        Fragment<T>::of(read_floats(paths_.inputs[pass_] + n * kSlab, paths_.input_width,
                                    {own_first_row(), paths_.rows}, paths_.input_width - n * kSlab))
            .write(slabs + n * kSlabBytes);
      }
    });
    each_fragment(count, [&](int n) { fragments[n] = Fragment<T>::read(slabs + n * kSlabBytes); });
    Biases<T>::await();
    sync_first(128 * paths_.groups);
  }

  __device__ __forceinline__ void read_gradient(Fragments& fragments) const {
    const int count = segment(0).depth_slabs;
    if (threadIdx.x == 0) {
      arrival_.expect(paths_.groups * count * kSlabBytes);
      for (int group = 0; group < paths_.groups; ++group) {
        for (int n = 0; n < count; ++n) {
          load(passage(group) + n * kSlabBytes, paths_.maps[0], 0, first_row_ + group * kSlab,
               paths_.first_inputs[head_] + n * kSlab, arrival_);
        }
      }
    }
    __syncwarp();
    arrival_.wait(0);
    each_fragment(
        count, [&](int n) { fragments[n] = Fragment<T>::read(passage(group_) + n * kSlabBytes); });
  }

  template <int kSlabs>
  __device__ __forceinline__ void run_segment(Fragments& fragments, int index) {
    const Paths::Segment& own = segment(index);
    Sums<> sums[kMaxFragments];
    if constexpr (kBackward) {
      multiply_layer<T, kSlabs, false>(sums, fragments, own.depth_slabs, NoBias{}, ring_);
      gate<kSlabs>(sums, own.scale, fragments);
    } else {
      multiply_layer<T, kSlabs, true>(sums, fragments, own.depth_slabs, biases_.of(index), ring_);
      if (index + 1 == paths_.segment_count) return write_output<kSlabs>(sums, own);
      each_fragment(kSlabs, [&](int n) { fragments[n] = Fragment<T>::rectified(sums[n]); });
      if (pass_ >= paths_.kept_passes || own.result < 0) return;
    }
    const Address slabs = passage(group_);
    Outlet{paths_.maps[own.result], kBackward ? own.part : pass_, own_first_row(), 0}.send(
        slabs, kSlabs,
        [&] { each_fragment(kSlabs, [&](int n) { fragments[n].write(slabs + n * kSlabBytes); }); });
  }

  template <int kSlabs>
  __device__ __forceinline__ void gate(Sums<> (&sums)[kMaxFragments], float scale,
                                       Fragments& fragments) {
    if (scale != 1) {
      each_fragment(kSlabs, [&](int n) {
        for (float& sum : sums[n].at) sum *= scale;
      });
    }
    const auto pass_over = [&] {  // the other group's
      ring_.take();
      ring_.release();
    };
    if (group_ == 1) pass_over();
    const Address gates = ring_.take();
    each_fragment(kSlabs, [&](int n) {
      fragments[n] = Fragment<T>::read(gates + n * kSlabBytes).gate(sums[n]);
    });
    ring_.release_after_loads();
    if (group_ + 1 < paths_.groups) pass_over();
  }

  template <int kSlabs>
  __device__ __forceinline__ void write_output(const Sums<> (&sums)[kMaxFragments],
                                               const Paths::Segment& own) const {
    const Address slabs = passage(group_);
    if (paths_.has_fp16_output) {
      return Outlet{paths_.maps[own.result], pass_, own_first_row(), 0}.send(slabs, kSlabs, [&] {
        each_fragment(kSlabs,
                      [&](int n) { Fragment<__half>::of(sums[n]).write(slabs + n * kSlabBytes); });
      });
    }
    // In fp32 a slab has 32 columns, so a set holds two sums.
    each_fragment(kSlabs / 2, [&](int lot) {
      const Outlet outlet{paths_.maps[own.result], pass_, own_first_row(), 2 * lot * kSlab, 32};
      outlet.send(slabs, ceil_div(own.columns - outlet.first_column, 32), [&] {
#pragma unroll
        for (int n = 0; n < 32; ++n) {
          const int column = n / 2 * 8;
          const float* two = &sums[2 * lot % kMaxFragments + n / 16].at[2 * (n % 16)];
          const Address piece = piece_of(0, own_row(), (column % 32 + own_column()) / 4);
          *pointer<float2>(slabs + piece + own_column() % 4 * 4 + column / 32 * kSlabBytes +
                           n % 2 * 1024) = {two[0], two[1]};
        }
      });
    });
  }

  const Paths& paths_;
  int head_;
  int pass_;
  int first_row_;
  int group_;
  Biases<T> biases_;
  Barrier arrival_;  // of the backward pass's input
  WeightRing ring_;
};

template <bool kShared, class T, bool kBackward>
__global__ void __launch_bounds__(384, 1)
    follow_paths(const __grid_constant__ Runs<kShared, Paths> runs) {
  if (runs.takes_part()) ML_ON_HOPPER(PathBlock<T, kBackward>(runs.own()).run());
}

template <class T>
Forms<Paths> kernel_for(const Paths& paths) {
  if (paths.backward) return {follow_paths<false, T, true>, follow_paths<true, T, true>};
  return {follow_paths<false, T, false>, follow_paths<true, T, false>};
}

}  // namespace

void launch_paths(const Card& card, const Paths& paths) {
  enqueue(card.precision == Precision::kBf16 ? kernel_for<__nv_bfloat16>(paths)
                                             : kernel_for<__half>(paths),
          card.stream, paths.blocks(), 128 * (paths.groups + 1),
          (paths.ring + paths.groups) * kSetBytes + kBiasBytes + 1536, paths);
}

}  // namespace ml::cuda
