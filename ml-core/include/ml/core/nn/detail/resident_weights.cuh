#pragma once

#include <ml/base/host_device.hpp>
#include <ml/core/device/execution.hpp>
#include <ml/core/nn/detail/fragment.cuh>
#include <ml/core/nn/detail/perceptron_view.hpp>

namespace ml::cuda::hopper {

// What a kernel is compiled for: it takes the hidden layers as kSlabs times 64 wide.
template <class T, int kSlabCount, bool kIsWide>
struct Form {
  using Number = T;
  static constexpr int kSlabs = kSlabCount;
  static constexpr bool kWide = kIsWide;
};

// Calls pick(Form{}) for a kernel that takes `width` hidden units of these weights.
template <class Pick>
void with_form(Precision precision, const PerceptronWeights& weights, int width, Pick pick) {
  const auto in = [&]<class T>(T) {
    if (weights.is_wide()) return pick(Form<T, 4, true>{});
    return width > 2 * kSlab ? pick(Form<T, 4, false>{}) : pick(Form<T, 2, false>{});
  };
  return precision == Precision::kBf16 ? in(__nv_bfloat16{}) : in(__half{});
}

using RestSums = Sums<PerceptronWeights::kRestColumns>;
inline constexpr int kRestSteps = PerceptronWeights::kRestColumns / 16;

// A Perceptron's weights in a block's shared memory, and its forward pass over them.
template <class Form>
class ResidentWeights {
  using T = typename Form::Number;
  static constexpr int kSlabs = Form::kSlabs;
  static constexpr int kRestBytes = Form::kWide ? kRestSteps * 2048 : 0;  // for 64 units

 public:
  // The sets, the rest, the biases, the last layer and the barriers.
  static constexpr int kBytes = kMaxFragments * (5 * kSlabBytes + kRestBytes + 3 * 1024) + 64;
  static constexpr int kThreads = 256;
  using Outputs = Sums<PerceptronWeights::kMaxOutputs>;

  // All the block's threads make it, and then call load() once the weights are written.
  __device__ ResidentWeights(const PerceptronWeights& weights, Address place)
      : weights_(weights), place_(place) {
    if (threadIdx.x <= kSlabs) arrival(threadIdx.x).initialize();
    if (threadIdx.x < 2) prefetch(threadIdx.x == 0 ? weights.first : weights.second);
    publish();
    __syncthreads();
  }

  // `meanwhile` may read from memory: the block then waits for it once.
  template <class Meanwhile>
  __device__ void load(Meanwhile meanwhile) const {
    static_assert(kThreads == 32 * Biases<T>::kLayers && kThreads == PerceptronWeights::kMaxWidth);
    const int warp = __shfl_sync(~0U, static_cast<int>(threadIdx.x) / 32, 0);
    if (warp == kThreads / 32 - 1) request_slabs();
    const auto* matrix = static_cast<const T*>(weights_.last);
    const int unit = threadIdx.x;
    const T* bias = warp == kSecond ? static_cast<const T*>(weights_.second_bias)
                                    : matrix + weights_.second_width * weights_.outputs;
    biases().fetch(warp, bias,
                   warp == kSecond ? weights_.second_width : (warp == kLast) * weights_.outputs);
    uint4 row[2] = {};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (unit < weights_.second_width && 8 * i < weights_.outputs) {
        row[i] = reinterpret_cast<const uint4*>(matrix + unit * weights_.outputs)[i];
      }
    }
    meanwhile();
    std::uint16_t numbers[PerceptronWeights::kMaxOutputs];
    memcpy(numbers, row, sizeof(row));
#pragma unroll
    for (int output = 0; output < PerceptronWeights::kMaxOutputs; ++output) {
      pointer<std::uint16_t>(piece_of(last_at(unit / kSlab), output, unit / 8))[unit % 8] =
          numbers[output];
    }
    Biases<T>::await();
    __syncthreads();
  }

  struct Input {
    Sums<> first;
    RestSums rest;
  };

  __device__ Input read_input(const float* matrix, OwnRows rows) const {
    const int inputs = weights_.inputs;
    Input input{read_floats(matrix, inputs, rows, inputs), {}};
    if constexpr (Form::kWide) {
      input.rest = read_floats(matrix + kSlab, inputs, rows, inputs - kSlab)
                       .template resized<PerceptronWeights::kRestColumns>();
    }
    return input;
  }

  // Makes the first of the fragments, or in the wide form the first two.
  __device__ void add_ones(Input input, Fragment<T> (&fragments)[kMaxFragments]) const {
    float* const last = Form::kWide ? input.rest.at : input.first.at;
#pragma unroll
    for (int i = Form::kWide ? 0 : 1; i < (Form::kWide ? 2 * kRestSteps : 8); ++i) {
      if (own_column() + 8 * i == weights_.one % kSlab) last[4 * i] = last[4 * i + 2] = 1;
    }
    fragments[0] = Fragment<T>::of(input.first);
    if constexpr (Form::kWide) fragments[1] = Fragment<T>::of(input.rest.template resized<kSlab>());
  }

  // Takes one group. `fragments` has the input first, and gets the second layer's activations.
  __device__ __forceinline__ Outputs forward(Fragment<T> (&fragments)[kMaxFragments]) const {
    Sums<> sums[kMaxFragments];
    Fragment<T> lower[kMaxFragments];
    multiply_layer<T, kSlabs, true>(sums, fragments, 1, NoBias{}, Sets{*this, 0, 0});
    if constexpr (Form::kWide) {
      multiply(
          [&] {
            each_fragment(kSlabs, [&](int n) {
              each_fragment(kRestSteps, [&](int k) {
                sums[n].add<T, true>(&fragments[1].pairs[4 * k],
                                     Operand::at(rest_at(n)) + 2048 * k);
              });
            });
          },
          sums[0], sums[1], sums[2], sums[3]);
    }
    each_fragment(kSlabs, [&](int n) { lower[n] = Fragment<T>::rectified(sums[n]); });
    // Two slabs at a time leave the caller some registers.
#pragma unroll
    for (int n = 0; n < kSlabs; n += 2) {
      multiply_layer<T, 2, true>(sums, lower, kSlabs, biases().of(kSecond, n), Sets{*this, 1, n});
      each_fragment(2, [&](int i) { fragments[n + i] = Fragment<T>::rectified(sums[i]); });
    }
    Outputs outputs;
    const auto bias = biases().of(kLast);
    multiply(
        [&] {
          bias.start(outputs, 0);
          each_fragment(kSlabs,
                        [&](int k) { outputs.add_slabs<T, false>(fragments[k].pairs, last(k)); });
        },
        outputs);
    return outputs;
  }

  // 16 outputs by 64 of the last layer's inputs.
  __device__ Operand last(int slab) const { return Operand::at(last_at(0)) + 2048 * slab; }

 private:
  enum BiasRow { kSecond, kLast };

  // A set is the weights from 64 inputs: first those of the first layer, and then the second's.
  __device__ Address set_at(int set) const { return place_ + set * kMaxFragments * kSlabBytes; }
  __device__ Address rest_at(int n) const { return set_at(1 + kMaxFragments) + n * kRestBytes; }
  __device__ Biases<T> biases() const { return {rest_at(kMaxFragments)}; }
  __device__ Address last_at(int k) const { return biases().at + Biases<T>::kBytes + 2048 * k; }
  __device__ Barrier arrival(int set) const { return {last_at(kMaxFragments) + 8 * set}; }

  struct Sets {
    const ResidentWeights& weights;
    int next;
    int first_slab;

    __device__ Address take() {
      if (first_slab == 0) weights.arrival(next).wait(0);
      return weights.set_at(next++) + first_slab * kSlabBytes;
    }
    __device__ void release() const {}
  };

  __device__ void request_slabs() const {
#pragma unroll 1
    for (int set = 0; set <= kSlabs; ++set) {
      if (threadIdx.x % 32 != 0) continue;
      arrival(set).expect(kSlabs * (kSlabBytes + (set == 0 ? kRestBytes : 0)));
      each_fragment(kSlabs, [&](int n) {
        hopper::load(set_at(set) + n * kSlabBytes, set == 0 ? weights_.first : weights_.second, 0,
                     max(set - 1, 0) * kSlab, n * kSlab, arrival(set));
        if (Form::kWide && set == 0)
          hopper::load(rest_at(n), weights_.rest, 0, kSlab, n * kSlab, arrival(set));
      });
    }
    __syncwarp();
  }

  const PerceptronWeights& weights_;
  Address place_;
};

}  // namespace ml::cuda::hopper
