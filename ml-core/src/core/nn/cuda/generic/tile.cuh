#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

// Tiles of a matrix in shared memory, and a warp's product of two of them.
namespace ml::cuda {

// Starts to copy 16 bytes to shared memory, or writes zeros there. Few warps run these kernels, so
// a branch would cost more than the copy.
__device__ inline void copy_or_clear(void* to, const void* from, bool copies) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                   static_cast<std::uint32_t>(__cvta_generic_to_shared(to))),
               "l"(from), "r"(copies ? 16 : 0)
               : "memory");
#else
  *static_cast<uint4*>(to) = copies ? *static_cast<const uint4*>(from) : uint4{};
#endif
}

enum class Factor : std::uint8_t { kLeft, kRight };

// kOuter rows of a, or columns of b, by kDepth of the dimension that the product sums over. It is
// stored as in global memory: with the depth contiguous, or if kTransposed the outer dimension.
template <class T, int kOuter, int kDepth, bool kTransposed>
struct Tile {
  static constexpr int kPiece = 16 / sizeof(T);  // one copy moves 16 bytes
  static constexpr int kRows = kTransposed ? kDepth : kOuter;
  static constexpr int kColumns = kTransposed ? kOuter : kDepth;

  // A piece of padding puts neighbouring rows in different banks.
  alignas(16) T values[kRows][kColumns + kPiece];

  __device__ const T& at(int outer, int depth) const {
    return kTransposed ? values[depth][outer] : values[outer][depth];
  }

  // Starts to copy from `corner`. Past the given extents the tile holds zeros.
  template <int kThreads>
  __device__ void fetch(const T* corner, int stride, int outers, int depths) {
    constexpr int kPieces = kColumns / kPiece;
    constexpr int kRowsAtOnce = kThreads / kPieces;
    static_assert(kThreads % kPieces == 0 && kRows % kRowsAtOnce == 0);
    const int rows = kTransposed ? depths : outers;
    const int columns = kTransposed ? outers : depths;
    const int column = static_cast<int>(threadIdx.x) % kPieces * kPiece;
    const int row = static_cast<int>(threadIdx.x) / kPieces;
    const int left = column < columns ? rows - row : 0;
    const T* from = corner + (row * stride + column);
#pragma unroll
    for (int first = 0; first < kRows; first += kRowsAtOnce, from += kRowsAtOnce * stride) {
      copy_or_clear(&values[first + row][column], from, first < left);
    }
  }

  // A 16 x 16 block as four 8 x 8 ones, in the order in which mma() takes that factor. Of a left
  // one the second and fourth are 8 further in the outer dimension and the last two are 8 deeper,
  // and of a right one it is the other way round. kFlipped swaps the tile's two dimensions.
  template <Factor kFactor, bool kFlipped = false>
  __device__ void load(std::uint32_t (&fragment)[4], int outer, int depth) const {
    constexpr bool kAcross = kTransposed != kFlipped;
    const int lane = static_cast<int>(threadIdx.x) % 32;
    const int odd = lane / 8 % 2 * 8;
    const int late = lane / 16 * 8;
    outer += (kFactor == Factor::kLeft ? odd : late) + (kAcross ? 0 : lane % 8);
    depth += (kFactor == Factor::kLeft ? late : odd) + (kAcross ? lane % 8 : 0);
    const auto address = static_cast<std::uint32_t>(
        __cvta_generic_to_shared(kAcross ? &values[depth][outer] : &values[outer][depth]));
    if constexpr (kAcross) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
                   : "r"(address)
                   : "memory");
    }
  }
};

// sum [16, 8] += a [16, 16] * b [16, 8] on tensor cores, laid out as the PTX ISA manual gives
// mma.m16n8k16.
template <class T>
__device__ void mma(float (&sum)[4], const std::uint32_t (&a)[4], std::uint32_t b0,
                    std::uint32_t b1) {
#if __CUDA_ARCH__ >= 800
#define ML_MMA(type)                                           \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type   \
      ".f32 "                                                  \
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"  \
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, __half>) {
    ML_MMA("f16");
  } else {
    ML_MMA("bf16");
  }
#undef ML_MMA
#else
  // Turing sums 8 at a time, and has no bf16: resolve_precision refuses it.
  if (!std::is_same_v<T, __half>) __trap();
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

// Stands in for a tile of a: its product with b has the sums of b's columns in every row.
template <class T>
struct Ones {
  __device__ static T at(int /*outer*/, int /*depth*/) { return T(1.0F); }
  template <Factor>
  __device__ static void load(std::uint32_t (&fragment)[4], int /*outer*/, int /*depth*/) {
    for (std::uint32_t& pair : fragment) pair = std::is_same_v<T, __half> ? 0x3C003C00 : 0x3F803F80;
  }
};

// A warp's kM x kN part of a result, in registers. Each lane holds pairs of neighbouring columns.
template <int kM, int kN>
struct Accumulator {
  float sums[kM / 16][kN / 8][4] = {};

  // Calls visit(pair, row, column, the pair's two sums), where `pair` counts up to kPairs.
  static constexpr int kPairs = kM * kN / 64;
  template <class Visit>
  __device__ void for_each_pair(Visit visit) {
    const int lane = static_cast<int>(threadIdx.x) % 32;
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      const int band = pair / (kN / 8);  // of 8 rows
      const int block = pair % (kN / 8);
      float* two = &sums[band / 2][block][band % 2 * 2];
      visit(pair, band * 8 + lane / 4, block * 8 + lane % 4 * 2, two[0], two[1]);
    }
  }

  // With these kN numbers in every row.
  __device__ __forceinline__ static Accumulator of_bias(const float* bias) {
    Accumulator result;
    result.for_each_pair([&](int, int, int column, float& first, float& second) {
      const float2 two = *reinterpret_cast<const float2*>(bias + column);
      first = two.x;
      second = two.y;
    });
    return result;
  }

  // As much of it as lies within a contiguous matrix.
  __device__ __forceinline__ void store(float* matrix, int rows, int columns) {
    for_each_pair([&](int, int row, int column, float first, float second) {
      if (row < rows && column < columns)
        *reinterpret_cast<float2*>(matrix + row * columns + column) = {first, second};
    });
  }

  // Adds the product of two blocks, as Tile::load() gives them, to the block (i, j) of 16 x 16.
  template <class T>
  __device__ __forceinline__ void add(int i, int j, const std::uint32_t (&rows)[4],
                                      const std::uint32_t (&columns)[4]) {
    mma<T>(sums[i][2 * j], rows, columns[0], columns[1]);
    mma<T>(sums[i][2 * j + 1], rows, columns[2], columns[3]);
  }

  // Adds the product of the tiles' rows from m and columns from n.
  template <class T, int kDepth, class TileA, class TileB>
  __device__ void add_product(const TileA& a, int m, const TileB& b, int n) {
    if constexpr (std::is_same_v<T, float>) {
#pragma unroll 2
      for (int depth = 0; depth < kDepth; ++depth) {
        for_each_pair([&](int, int row, int column, float& first, float& second) {
          first = fmaf(a.at(m + row, depth), b.at(n + column, depth), first);
          second = fmaf(a.at(m + row, depth), b.at(n + column + 1, depth), second);
        });
      }
    } else {
#pragma unroll
      for (int depth = 0; depth < kDepth; depth += 16) {
        std::uint32_t rows[kM / 16][4];
#pragma unroll
        for (int i = 0; i < kM / 16; ++i)
          a.template load<Factor::kLeft>(rows[i], m + 16 * i, depth);
#pragma unroll
        for (int j = 0; j < kN / 16; ++j) {
          std::uint32_t columns[4];
          b.template load<Factor::kRight>(columns, n + 16 * j, depth);
#pragma unroll
          for (int i = 0; i < kM / 16; ++i) add<T>(i, j, rows[i], columns);
        }
      }
    }
  }
};

}  // namespace ml::cuda
