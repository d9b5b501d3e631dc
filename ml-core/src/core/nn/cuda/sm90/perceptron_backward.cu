// A Perceptron's gradients, on Hopper. A group of warps takes 64 units of the first layer through a
// slice of the rows, and sums the gradients of all weights into and out of them in its registers.
//
// Its products have those units as their rows. So the units' activations, which it computes again,
// and their gradients both arrive in the form in which the sums over the rows take them. A further
// group streams the rows, and adds up the last layer's gradient.
#include <ml/core/device/launch.cuh>
#include <ml/core/nn/detail/resident_weights.cuh>

#include "core/nn/cuda/sm90/perceptron_backward.hpp"
#include "core/nn/cuda/sm90/weight_ring.cuh"

namespace ml::cuda {
namespace {

using namespace hopper;

constexpr int kMaxGroups = 2;  // that sum

// A set has a slab for the first layer, those for the second, and in the wide form the rest.
constexpr int kRest = 1 + kMaxFragments;

template <class Form>
struct Sets {
  static constexpr int kBytes = (kRest + Form::kWide) * kSlabBytes;
  static constexpr int kRing = Form::kWide ? 2 : 3;
};

// The form's slabs cover the second layer.
template <class Form>
class BackwardBlock {
  using T = typename Form::Number;
  static constexpr int kSlabs = Form::kSlabs;
  static constexpr int kSetBytes = Sets<Form>::kBytes;
  static constexpr int kRing = Sets<Form>::kRing;
  static constexpr int kLoads = 1 + kSlabs + Form::kWide;

 public:
  __device__ explicit BackwardBlock(const PerceptronBackward& work)
      : work_(work),
        weights_(work.pass.weights),
        part_(static_cast<int>(blockIdx.x) % work.parts),
        slice_(static_cast<int>(blockIdx.x) / work.parts),
        group_(own_group()),
        ones_(first_slab() + (kRing + work.groups) * kSetBytes),
        rows_(kRing, kSetBytes, first_slab(), ones_ + kOnesBytes + 8 * kMaxGroups) {}

  __device__ void run() {
    if (threadIdx.x == 0) rows_.initialize(4 * work_.groups);
    if (threadIdx.x % 128 == 0 && group_ < work_.groups) arrival().initialize();
    if (threadIdx.x < 2) prefetch(threadIdx.x == 0 ? work_.input : work_.second_gradient);
    if (threadIdx.x / 2 == 16) prefetch(threadIdx.x == 32 ? work_.first : work_.second);
    for (int at = threadIdx.x; at < kOnesBytes / 2; at += blockDim.x)
      pointer<T>(ones_)[at] = T(1.0F);
    publish();
    __syncthreads();
    // The launch bounds give each thread 168 registers, and 24 + 2 * 240 is three times that.
    if (group_ == work_.groups) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
      await_earlier_kernels(work_.launches_next);
      if (threadIdx.x % 128 == 0) stream();
      if (threadIdx.x % 128 >= 32) fold_last();
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
      // The forward kernel lets this one start only once the weights are written.
      if (threadIdx.x % 128 == 0) request_weights();
      await_earlier_kernels(work_.launches_next);
      sum_gradients();
    }
  }

 private:
  static constexpr int kOnesBytes = 1024;

  __device__ int first_unit() const { return (part_ * work_.groups + group_) * kSlab; }
  __device__ Address own_set() const { return first_slab() + (kRing + group_) * kSetBytes; }
  __device__ Barrier arrival() const { return {ones_ + kOnesBytes + 8 * group_}; }  // of own_set()
  __device__ T* in_slice(void* first) const {
    return static_cast<T*>(first) + std::int64_t{slice_} * work_.slice_stride;
  }

  __device__ void request_weights() const {
    arrival().expect(kLoads * kSlabBytes);
    if constexpr (Form::kWide)
      load(own_set() + kRest * kSlabBytes, weights_.first, 0, kSlab, first_unit(), arrival());
    load(own_set(), weights_.first, 0, 0, first_unit(), arrival());
    for (int k = 0; k < kSlabs; ++k) {
      load(own_set() + (1 + k) * kSlabBytes, weights_.second, 0, first_unit(), k * kSlab,
           arrival());
    }
  }

  __device__ void stream() {
#pragma unroll 1
    for (int row = slice_ * kSlab; row < work_.pass.rows; row += work_.slices * kSlab) {
      rows_.fill(kLoads, [&](int index, Address slab, Barrier filled) {
        if (Form::kWide && index == kRest) return load(slab, work_.input, 0, row, kSlab, filled);
        load(slab, index == 0 ? work_.input : work_.second_gradient, 0, row,
             max(index - 1, 0) * kSlab, filled);
      });
    }
  }

  // Adds the workers' gradients of the last layer that fall to this slice.
  __device__ void fold_last() const {
    constexpr int kWidth = PerceptronWeights::kMaxOutputs;
    constexpr int kThreads = 96;                  // of the group's last three warps
    constexpr int kRows = kThreads * 4 / kWidth;  // at once
    const int first = (part_ * kThreads + threadIdx.x % 128 - 32) * 4;
    const int column = first % kWidth;
    if (column >= weights_.outputs) return;
#pragma unroll 1
    for (int row = first / kWidth; row <= weights_.second_width; row += work_.parts * kRows) {
      const int at = (row < weights_.second_width ? row : PerceptronWeights::kMaxWidth) * kWidth;
      const auto of = [&](int worker) {
        const float* own =
            work_.pass.last_gradients + (worker * PerceptronPass::kLastFloats + at + column);
        return worker < work_.pass.workers ? *reinterpret_cast<const float4*>(own) : float4{};
      };
      float4 sum = {};
#pragma unroll 1
      for (int worker = slice_; worker < work_.pass.workers; worker += 2 * work_.slices) {
        for (const float4 own : {of(worker), of(worker + work_.slices)}) {
          sum = {sum.x + own.x, sum.y + own.y, sum.z + own.z, sum.w + own.w};
        }
      }
      *reinterpret_cast<uint2*>(in_slice(work_.last) + row * weights_.outputs + column) = {
          pack<T, false>(sum.x, sum.y), pack<T, false>(sum.z, sum.w)};
    }
  }

  __device__ void sum_gradients() {
    Sums<> first;
    RestSums rest;
    Sums<> second[kMaxFragments];
    ColumnSums second_bias;  // of the second layer's columns from first_unit() on
    first.pin();
    if constexpr (Form::kWide) rest.pin();
    for (Sums<>& sums : second) sums.pin();
    second_bias.pin();
    const auto own = Operand::at(own_set());
    const auto second_of = [](Operand set, int k) { return set + (1 + k) * kSlabBytes; };
    const int bias_slab = min(first_unit() / kSlab, kSlabs - 1);
    arrival().wait(0);
#pragma unroll 1
    for (int row = slice_ * kSlab; row < work_.pass.rows; row += work_.slices * kSlab) {
      const auto input = Operand::at(rows_.take());
      Sums<> sums;
      multiply(
          [&] {
            sums.add_slabs<T, true, false>(own, input, /*is_first=*/true);
            each_fragment(Form::kWide ? kRestSteps : 0, [&](int k) {
              sums.add<T, true, false>(own + (kRest * kSlabBytes + 2048 * k),
                                       input + (kRest * kSlabBytes + 32 * k));
            });
            second_bias.add_slab<T>(second_of(input, bias_slab), ones_);
          },
          sums, second_bias);
      const auto activations = Fragment<T>::rectified(sums);
      multiply(
          [&] {
            each_fragment(kSlabs, [&](int k) {
              sums.add_slabs<T, false, false>(second_of(own, k), second_of(input, k),
                                              /*is_first=*/k == 0);
              second[k].add_slabs<T, true>(activations.pairs, second_of(input, k));
            });
          },
          sums, second[0], second[1], second[2], second[3]);
      const Fragment<T> gradient = activations.gate(sums);
      multiply(
          [&] {
            first.add_slabs<T, true>(gradient.pairs, input);
            if constexpr (Form::kWide)
              rest.add_slabs<T, true>(gradient.pairs, input + kRest * kSlabBytes);
          },
          first);
      if constexpr (Form::kWide) rest.pin();
      rows_.release();
    }
    write(first, rest, second, second_bias);
  }

  // Through the group's weights, which no warp needs any more.
  __device__ __forceinline__ void write(const Sums<>& first, const RestSums& rest,
                                        const Sums<> (&second)[kMaxFragments],
                                        const ColumnSums& second_bias) const {
    sync_group(group_);
    const Address slabs = own_set() + kSlabBytes;
    Fragment<T>::of(first).write_across(own_set());
    const Address rest_slab = own_set() + kRest * kSlabBytes;
    if constexpr (Form::kWide) Fragment<T>::of(rest.resized<kSlab>()).write_across(rest_slab);
    Outlet{work_.second, slice_, first_unit(), 0}.send(slabs, kSlabs, [&] {
      each_fragment(kSlabs,
                    [&](int k) { Fragment<T>::of(second[k]).write(slabs + k * kSlabBytes); });
    });
    second_bias.write(in_slice(work_.second_bias) + first_unit(),
                      weights_.second_width - first_unit());
    sync_group(group_);
    Outlet{work_.first, slice_, 0, first_unit()}.send(own_set(), 1);
    if constexpr (Form::kWide) Outlet{work_.first, slice_, kSlab, first_unit()}.send(rest_slab, 1);
    await_stores();
  }

  const PerceptronBackward& work_;
  const PerceptronWeights& weights_;
  int part_;
  int slice_;
  int group_;
  Address ones_;
  WeightRing rows_;
};

template <bool kShared, class Form>
__global__ void __launch_bounds__(128 * (kMaxGroups + 1), 1)
    perceptron_backward(const __grid_constant__ Runs<kShared, PerceptronBackward> runs) {
  if (runs.takes_part()) ML_ON_HOPPER(BackwardBlock<Form>(runs.own()).run());
}

}  // namespace

void launch_backward(const Card& card, const PerceptronBackward& work) {
  const PerceptronWeights& weights = work.pass.weights;
  with_form(card.precision, weights, weights.second_width, [&]<class Form>(Form) {
    enqueue(Forms{perceptron_backward<false, Form>, perceptron_backward<true, Form>}, card.stream,
            work.parts * work.slices, 128 * (work.groups + 1),
            (Sets<Form>::kRing + work.groups) * Sets<Form>::kBytes + 3072, work);
  });
}

}  // namespace ml::cuda
