#pragma once

#include <cstdint>

#include <ml/core/nn/detail/pairs.cuh>

#include "core/nn/cuda/generic/tile.cuh"

namespace ml::cuda {

// A warp's kRows by kColumns numbers, in the form of a product's left factor.
template <class T, int kRows, int kColumns = 64>
struct Rows {
  std::uint32_t pairs[kRows / 16][kColumns / 16][4];

  // Calls visit(pair, row, column).
  template <class Visit>
  __device__ __forceinline__ void each_pair(Visit visit) {
    const int lane = static_cast<int>(threadIdx.x) % 32;
#pragma unroll
    for (int k = 0; k < kColumns / 16; ++k) {
#pragma unroll
      for (int n = 0; n < kRows / 4; ++n) {
        visit(pairs[n / 4][k][n % 4], n / 4 * 16 + n % 2 * 8 + lane / 4,
              16 * k + n % 4 / 2 * 8 + lane % 4 * 2);
      }
    }
  }

  template <bool kRectify>
  __device__ static Rows of(const Accumulator<kRows, kColumns>& result) {
    Rows rows;
#pragma unroll
    for (int n = 0; n < kRows * kColumns / 64; ++n) {
      const int band = n / (kColumns / 4);
      const int within = n % (kColumns / 4);
      const float* two = &result.sums[band][within / 2][within % 2 * 2];
      rows.pairs[band][within / 4][within % 4] = pack<T, kRectify>(two[0], two[1]);
    }
    return rows;
  }

  // The gradient before the ReLU that gave these rows, from the one after it.
  __device__ Rows gate(const Accumulator<kRows, kColumns>& gradient) const {
    static_assert(kRows == 16);
    Rows passed = of<false>(gradient);
#pragma unroll
    for (int n = 0; n < kColumns / 4; ++n)
      passed.pairs[0][n / 4][n % 4] &= positive_in<T>(pairs[0][n / 4][n % 4]);
    return passed;
  }

  // These two give zeros past the edges. No load waits for a branch, so memory is waited for once.
  __device__ __forceinline__ void read(const void* matrix, int first_row, int rows, int columns) {
    each_pair([&](std::uint32_t& pair, int row, int column) {
      const T* own =
          static_cast<const T*>(matrix) + std::int64_t{first_row + row} * columns + column;
      pair = first_row + row < rows && column < columns
                 ? *reinterpret_cast<const std::uint32_t*>(own)
                 : 0;
    });
  }

  // From the warp's first row of an fp32 matrix.
  __device__ __forceinline__ void read_floats(const float* matrix, int stride, int rows,
                                              int columns) {
    Accumulator<kRows, kColumns> floats;
    if (stride % 2 == 0 && reinterpret_cast<std::uintptr_t>(matrix) % sizeof(float2) == 0) {
      floats.for_each_pair([&](int, int row, int column, float& first, float& second) {
        const auto* own = reinterpret_cast<const float2*>(matrix + row * stride + column);
        const float2 two = row < rows && column < columns ? *own : float2{};
        first = two.x;
        second = two.y;
      });
    } else {
      floats.for_each_pair([&](int, int row, int column, float& first, float& second) {
        if (row < rows && column < columns) first = matrix[row * stride + column];
        if (row < rows && column + 1 < columns) second = matrix[row * stride + column + 1];
      });
    }
    *this = of<false>(floats);
  }

  __device__ __forceinline__ void store(T* matrix, int stride, int rows, int columns) {
    each_pair([&](std::uint32_t pair, int row, int column) {
      if (row < rows && column < columns)
        *reinterpret_cast<std::uint32_t*>(matrix + row * stride + column) = pair;
    });
  }

  template <class AnyTile>
  __device__ __forceinline__ void write(AnyTile& tile, int first_row) {
    each_pair([&](std::uint32_t pair, int row, int column) {
      *reinterpret_cast<std::uint32_t*>(&tile.values[first_row + row][column]) = pair;
    });
  }

  // Adds their product with the weights, or if kFlipped with their transpose.
  template <bool kFlipped, int kN, class Weights>
  __device__ __forceinline__ void multiply(const Weights& weights,
                                           Accumulator<kRows, kN>& result) const {
#pragma unroll
    for (int k = 0; k < kColumns / 16; ++k) {
      std::uint32_t columns[kN / 16][4];
#pragma unroll
      for (int n = 0; n < kN / 16; ++n)
        weights.template load<Factor::kRight, kFlipped>(columns[n], 16 * n, 16 * k);
#pragma unroll
      for (int n = 0; n < kN / 16; ++n) {
#pragma unroll
        for (int m = 0; m < kRows / 16; ++m) result.template add<T>(m, n, pairs[m][k], columns[n]);
      }
    }
  }
};

}  // namespace ml::cuda
