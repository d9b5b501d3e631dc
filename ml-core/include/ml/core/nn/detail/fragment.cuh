#pragma once

#include <cstdint>

#include <cuda_pipeline_primitives.h>

#include <ml/core/nn/detail/hopper.cuh>

// Activations that stay in registers from one layer to the next.
//
// Few warps run such code, and each waits some four cycles for every instruction. So what counts
// here is their number: the tensor cores add the biases, and the copy engine minds the edges.
namespace ml::cuda::hopper {

// The fragments that a group can hold of a layer's inputs, beside the sums of as many.
inline constexpr int kMaxFragments = 4;

// Calls visit(0) to visit(count - 1) with constants, as an array in registers needs.
template <class Visit>
__device__ __forceinline__ void each_fragment(int count, Visit visit) {
#pragma unroll
  for (int index = 0; index < kMaxFragments; ++index) {
    if (index < count) visit(index);
  }
}

// Keeps the making of an operand ahead of the next begin_products().
template <int kCount>
__device__ void pin(std::uint32_t (&pairs)[kCount]) {
  for (std::uint32_t& pair : pairs) asm volatile("" : "+r"(pair));
}

// The two rows that a thread holds of the 64 from `first` on. Past the last row they repeat it.
struct OwnRows {
  int at[2];

  __device__ OwnRows(int first, int count)
      : at{min(first + own_row(), count - 1), min(first + own_row() + 8, count - 1)} {}
};

// A thread's share of 64 columns of an fp32 matrix, with zeros past the last.
__device__ __forceinline__ Sums<> read_floats(const float* matrix, int stride, OwnRows rows,
                                              int columns) {
  Sums<> values;
  const auto each_pair = [&](auto read) {
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const float* const own = matrix + std::int64_t{rows.at[n % 2]} * stride + own_column();
      read(&values.at[2 * n], own + n / 2 * 8, columns - own_column() - n / 2 * 8);
    }
  };
  if (stride % 2 == 0 && reinterpret_cast<std::uintptr_t>(matrix) % sizeof(float2) == 0) {
    each_pair([](float* to, const float* from, int left) {
      const float2 two = left > 0 ? *reinterpret_cast<const float2*>(from) : float2{};
      to[0] = two.x;
      to[1] = two.y;
    });
  } else {
    each_pair([](float* to, const float* from, int left) {
      if (left > 0) to[0] = from[0];
      if (left > 1) to[1] = from[1];
    });
  }
  return values;
}

// 64 by 64 16-bit numbers in a group's registers: pairs[n] is what at[2 * n] and the next are in
// Sums. In that form they can be multiplied again.
template <class T>
struct Fragment {
  std::uint32_t pairs[16];

  template <bool kRectify = false>
  __device__ static Fragment of(const Sums<>& sums) {
    Fragment fragment;
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      fragment.pairs[n] = pack<T, kRectify>(sums.at[2 * n], sums.at[2 * n + 1]);
    }
    pin(fragment.pairs);
    return fragment;
  }

  __device__ static Fragment rectified(const Sums<>& sums) { return of<true>(sums); }

  // The gradient before the ReLU that gave this fragment, from the one after it.
  __device__ Fragment gate(const Sums<>& gradient) const {
    Fragment passed = of(gradient);
#pragma unroll
    for (int n = 0; n < 16; ++n) passed.pairs[n] &= positive_in<T>(pairs[n]);
    return passed;
  }

  // In these two each warp touches only its own rows of the slab.
  __device__ static Fragment read(Address slab) {
    Fragment fragment;
#pragma unroll
    for (int n = 0; n < 16; n += 4) {
      std::uint32_t four[4];
      read_blocks(slab + place_of(n), four);
      for (int i = 0; i < 4; ++i) fragment.pairs[n + i] = four[i];
    }
    return fragment;
  }

  __device__ void write(Address slab) const {
#pragma unroll
    for (int n = 0; n < 16; n += 4) {
      write_blocks(slab + place_of(n), {pairs[n], pairs[n + 1], pairs[n + 2], pairs[n + 3]});
    }
  }

  // Its rows become the slab's columns, so each warp touches every row.
  __device__ void write_across(Address slab) const {
#pragma unroll
    for (int n = 0; n < 16; n += 4) {
      write_blocks_across(slab + 512 * n + place_across(),
                          {pairs[n], pairs[n + 1], pairs[n + 2], pairs[n + 3]});
    }
  }

 private:
  __device__ static Address place_of(int pair) {
    return piece_of(0, threadIdx.x % 128 / 32 * 16 + threadIdx.x % 16,
                    pair / 2 + threadIdx.x % 32 / 16);
  }
};

// Where a warp's 16 rows leave for a matrix, whose map has slabs of 16 rows. No other warp waits.
struct Outlet {
  const CUtensorMap& map;
  int pass;
  int first_row;  // of the group
  int first_column;
  int slab_columns = kSlab;

  // write() fills the warp's rows of `count` slabs, once its last ones have left.
  template <class Write>
  __device__ __forceinline__ void send(Address slabs, int count, Write write) const {
    await_stores();
    __syncwarp();
    write();
    publish();
    __syncwarp();
    send(slabs, count);
  }

  // Of slabs that are written and published.
  __device__ __forceinline__ void send(Address slabs, int count) const {
    const int row = warp_row();
    if (threadIdx.x % 32 == 0) {
      each_fragment(count, [&](int n) {
        store(slabs + n * kSlabBytes + 128 * row, map, pass, first_row + row,
              first_column + n * slab_columns);
      });
      close_stores();
    }
    __syncwarp();
  }
};

// The biases of up to 8 layers in shared memory, as the rows of a matrix that a product picks from.
// The 1,024 bytes after it are multiplied by 0, and must hold finite numbers.
template <class T>
struct Biases {
  static constexpr int kLayers = 8;
  static constexpr int kBytes = 1024 * kMaxFragments;

  Address at;

  // One warp starts to copy each row, with zeros after the bias. Then all call await() and meet.
  __device__ void fetch(int layer, const T* bias, int columns) const {
    const int lane = threadIdx.x % 32;
    auto* piece = pointer<uint4>(piece_of(at + 1024 * (lane / 8), layer, lane));
    if (8 * lane < columns) {
      __pipeline_memcpy_async(piece, bias + 8 * lane, sizeof(uint4));
    } else {
      *piece = {};
    }
  }

  __device__ static void await() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    publish();
  }

  struct Row {
    Address at;
    std::uint32_t picker[4];

    // Starts the first product of the sums from column 64 * n on.
    template <class AnySums>
    __device__ void start(AnySums& sums, int n) const {
      sums.template add<T, true>(picker, Operand::at(at) + 1024 * n, /*is_first=*/true);
    }
  };

  // Of the columns from 64 * first_slab on.
  __device__ Row of(int layer, int first_slab = 0) const {
    const std::uint32_t one = pack<T, false>(own_column() == layer, own_column() + 1 == layer);
    Row row{at + 1024 * first_slab, {one, one, 0, 0}};
    pin(row.picker);
    return row;
  }
};

struct NoBias {};

// Makes the sums of a layer with kSlabs times 64 columns and `depth` fragments of inputs. For each
// of those, weights.take() waits for kSlabs slabs, and weights.release() gives the oldest ones
// back.
template <class T, int kSlabs, bool kDeep, class Bias, class Weights>
__device__ __forceinline__ void multiply_layer(Sums<> (&sums)[kMaxFragments],
                                               const Fragment<T> (&inputs)[kMaxFragments],
                                               int depth, const Bias& bias, Weights&& weights) {
  constexpr bool kHasBias = !std::is_same_v<Bias, NoBias>;
#pragma unroll
  for (int k = 0; k < kMaxFragments; ++k) {
    if (k > 0 && k >= depth) break;
    const auto slabs = Operand::at(weights.take());
    begin_products();
    each_fragment(kSlabs, [&](int n) {
      if constexpr (kHasBias) {
        if (k == 0) bias.start(sums[n], n);
      }
      sums[n].add_slabs<T, kDeep>(inputs[k].pairs, slabs + n * kSlabBytes, k == 0 && !kHasBias);
    });
    close_products();
    if (k == 0) continue;
    await_products<1>();
    weights.release();
  }
  await_products();
  each_fragment(kSlabs, [&](int n) { sums[n].pin(); });
  weights.release();
}

}  // namespace ml::cuda::hopper
