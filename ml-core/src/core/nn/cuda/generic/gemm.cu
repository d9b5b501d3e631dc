// Many small matrix products of different shapes in one launch, each with its layer's epilogue.
// A training step is a chain of such products that each take microseconds, so it is bound by the
// number of launches. cuBLAS cannot group products that have epilogues, so this is written by hand.
#include <algorithm>

#include <ml/core/device/launch.cuh>
#include <ml/core/nn/detail/pairs.cuh>

#include "core/nn/cuda/generic/gemm.hpp"
#include "core/nn/cuda/generic/tile.cuh"

namespace ml::cuda {
namespace {

// A block computes kM x kN of one product, and each of its warps kWarpM x kWarpN of that.
// kStages tiles of each operand are in flight. Small tiles spread a small product over the card,
// and large ones read a large product's operands half as often.
template <class T, bool kIsLarge>
struct Tiling {
  using Number = T;
  static constexpr bool kLarge = kIsLarge;
  static constexpr int kM = kLarge ? 128 : 64;
  static constexpr int kN = kM;
  static constexpr int kWarpM = kLarge ? 64 : 16;
  static constexpr int kWarpN = 32;
  static constexpr int kStages = 3;
  static constexpr int kDepth = (kLarge ? 64 : 128) / sizeof(T);
  static constexpr int kThreads = 32 * (kM / kWarpM) * (kN / kWarpN);

  template <bool kTransposeA, bool kTransposeB>
  struct Stage {
    Tile<T, kM, kDepth, kTransposeA> a;
    Tile<T, kN, kDepth, kTransposeB> b;
  };

  __host__ __device__ static int blocks(const Gemm& gemm) {
    return ceil_div(gemm.m, kM) * ceil_div(gemm.n, kN) * gemm.slices;
  }
};

struct Group {
  static constexpr int kCapacity = 16;
  int first_block[kCapacity + 1];
  Gemm gemms[kCapacity];
};

template <class T>
struct alignas(2 * sizeof(T)) Two {
  T first;
  T second;
};

template <class T>
__device__ T* element(const Matrix& matrix, int row, int column) {
  return static_cast<T*>(matrix.data) + static_cast<std::int64_t>(row) * matrix.stride + column;
}

template <class T>
__device__ void store(T* to, float first, float second) {
  *reinterpret_cast<Two<T>*>(to) = {static_cast<T>(first), static_cast<T>(second)};
}

// Unlike fmaxf it keeps a NaN, which must reach the loss.
__device__ float relu(float x) { return x < 0 ? 0.0F : x; }

// A warp's part of a hidden layer's activations or of their gradient leaves through shared memory,
// in pieces of 16 bytes. So does the gradient's mask come.
template <class T, bool kGated, int kM, int kN>
__device__ void store_in_pieces(const Gemm& gemm, Accumulator<kM, kN>& result, int m, int n,
                                Tile<T, kM, kN, false>& tile) {
  constexpr int kRowPieces = kN / 8;
  constexpr int kRowsAtOnce = 32 / kRowPieces;
  const int own_row = static_cast<int>(threadIdx.x) % 32 / kRowPieces;
  const int own_column = static_cast<int>(threadIdx.x) % kRowPieces * 8;
  const auto for_each_piece = [&](auto visit) {
#pragma unroll
    for (int piece = 0; piece < kM / kRowsAtOnce; ++piece) {
      const int row = piece * kRowsAtOnce + own_row;
      if (m + row < gemm.m && n + own_column < gemm.n) visit(piece, row);
    }
  };
  [[maybe_unused]] uint4 masks[kM / kRowsAtOnce];
  if constexpr (kGated) {
    for_each_piece([&](int piece, int row) {
      masks[piece] =
          *reinterpret_cast<const uint4*>(element<T>(gemm.extra, m + row, n + own_column));
    });
  }
  result.for_each_pair([&](int, int row, int column, float first, float second) {
    *reinterpret_cast<std::uint32_t*>(&tile.values[row][column]) =
        kGated ? pack<T, false>(gemm.scale * first, gemm.scale * second)
               : pack<T, true>(first, second);
  });
  __syncwarp();
  for_each_piece([&](int piece, int row) {
    uint4 values = *reinterpret_cast<const uint4*>(&tile.values[row][own_column]);
    if constexpr (kGated) {
      const uint4 mask = masks[piece];
      values = {values.x & positive_in<T>(mask.x), values.y & positive_in<T>(mask.y),
                values.z & positive_in<T>(mask.z), values.w & positive_in<T>(mask.w)};
    }
    *reinterpret_cast<uint4*>(element<T>(gemm.c, m + row, n + own_column)) = values;
  });
}

// The three layouts go with the forward products, the input's gradient and the weights' gradient.
template <class Shape, bool kTransposeA, bool kTransposeB>
__device__ void multiply_block(const Gemm& gemm, int block, void* shared) {
  using T = typename Shape::Number;
  auto* stages = static_cast<typename Shape::template Stage<kTransposeA, kTransposeB>*>(shared);
  constexpr bool kOfWeights = kTransposeA;

  const int across = ceil_div(gemm.n, Shape::kN);
  const int down = ceil_div(gemm.m, Shape::kM);
  const int m = block / across % down * Shape::kM;
  const int n = block % across * Shape::kN;
  const int slice = block / across / down;
  const int slice_depth = ceil_div(gemm.k, gemm.slices);
  const int k_begin = slice * slice_depth;
  const int k_end = min(gemm.k, k_begin + slice_depth);
  const int warp = static_cast<int>(threadIdx.x) / 32;
  const int warp_m = warp / (Shape::kN / Shape::kWarpN) * Shape::kWarpM;
  const int warp_n = warp % (Shape::kN / Shape::kWarpN) * Shape::kWarpN;

  // Tiles are fetched in their order.
  const T* a = kTransposeA ? element<T>(gemm.a, k_begin, m) : element<T>(gemm.a, m, k_begin);
  const T* b = kTransposeB ? element<T>(gemm.b, k_begin, n) : element<T>(gemm.b, n, k_begin);
  const auto fetch = [&](int stage, int k) {
    if (k < k_end) {
      stages[stage].a.template fetch<Shape::kThreads>(a, gemm.a.stride, gemm.m - m, k_end - k);
      stages[stage].b.template fetch<Shape::kThreads>(b, gemm.b.stride, gemm.n - n, k_end - k);
      a += Shape::kDepth * (kTransposeA ? gemm.a.stride : 1);
      b += Shape::kDepth * (kTransposeB ? gemm.b.stride : 1);
    }
    __pipeline_commit();
  };

  Accumulator<Shape::kWarpM, Shape::kWarpN> result;
  const auto for_each_inside = [&](auto visit) {
    result.for_each_pair([&](int pair, int row, int column, float first, float second) {
      row += m + warp_m;
      column += n + warp_n;
      if (row < gemm.m && column < gemm.n) visit(pair, row, column, first, second);
    });
  };

  await_earlier_kernels();
#pragma unroll
  for (int stage = 0; stage < Shape::kStages; ++stage)
    fetch(stage, k_begin + stage * Shape::kDepth);

  // Read now, so that the epilogue does not wait for memory. A bias is the same in every row.
  constexpr bool kForward = !kOfWeights && kTransposeB;
  constexpr int kExtras = kForward ? Shape::kWarpN / 8 : decltype(result)::kPairs;
  [[maybe_unused]] Two<T> extra[kExtras] = {};
  if constexpr (kForward || (!kOfWeights && !Shape::kLarge)) {
    for_each_inside([&](int pair, int row, int column, float, float) {
      if (pair < kExtras)
        extra[pair] = *reinterpret_cast<const Two<T>*>(element<T>(gemm.extra, row, column));
    });
  }

  const bool has_work = m + warp_m < gemm.m && n + warp_n < gemm.n;
  const bool sums_bias = kOfWeights && has_work && m + warp_m == 0;
  Accumulator<16, Shape::kWarpN> bias;
  for (int k = k_begin, stage = 0; k < k_end; k += Shape::kDepth) {
    __pipeline_wait_prior(Shape::kStages - 1);
    __syncthreads();
    if (has_work) {
      result.template add_product<T, Shape::kDepth>(stages[stage].a, warp_m, stages[stage].b,
                                                    warp_n);
    }
    if (sums_bias)
      bias.template add_product<T, Shape::kDepth>(Ones<T>{}, 0, stages[stage].b, warp_n);
    const int ahead = k + Shape::kStages * Shape::kDepth;
    if (ahead < k_end) __syncthreads();
    fetch(stage, ahead);
    stage = (stage + 1) % Shape::kStages;
  }

  bias.for_each_pair([&](int, int row, int column, float first, float second) {
    column += n + warp_n;
    if (!sums_bias || row > 0 || column >= gemm.n) return;
    store(element<T>(gemm.c, gemm.m, column) + slice * gemm.slice_stride, first, second);
  });
  if constexpr (kForward) {
    result.for_each_pair([&](int pair, int, int, float& first, float& second) {
      first += static_cast<float>(extra[pair % kExtras].first);
      second += static_cast<float>(extra[pair % kExtras].second);
    });
  }
  if constexpr (Shape::kLarge && !kOfWeights) {
    if (gemm.kind != ProductKind::kOutput) {
      __syncthreads();
      auto* tiles = static_cast<Tile<T, Shape::kWarpM, Shape::kWarpN, false>*>(shared);
      return store_in_pieces<T, !kForward>(gemm, result, m + warp_m, n + warp_n, tiles[warp]);
    }
  }
  for_each_inside([&](int pair, int row, int column, float first, float second) {
    if constexpr (kOfWeights) {
      store(element<T>(gemm.c, row, column) + slice * gemm.slice_stride, first, second);
    } else if (gemm.kind == ProductKind::kOutput) {
      store(element<float>(gemm.c, row, column), first, second);
    } else if constexpr (Shape::kLarge) {
      return;
    } else if constexpr (kForward) {
      store(element<T>(gemm.c, row, column), relu(first), relu(second));
    } else {
      store(element<T>(gemm.c, row, column),
            static_cast<float>(extra[pair].first) > 0 ? gemm.scale * first : 0.0F,
            static_cast<float>(extra[pair].second) > 0 ? gemm.scale * second : 0.0F);
    }
  });
}

template <bool kShared, class Shape, bool kTransposeA, bool kTransposeB>
__global__ void __launch_bounds__(Shape::kThreads, Shape::kLarge ? 2 : 3)
    multiply(const __grid_constant__ Runs<kShared, Group> runs) {
  extern __shared__ __align__(16) unsigned char tiles[];
  if (!runs.takes_part()) return;
  const Group& group = runs.own();
  int index = 0;
  while (static_cast<int>(blockIdx.x) >= group.first_block[index + 1]) ++index;
  const int block = static_cast<int>(blockIdx.x) - group.first_block[index];
  const Gemm gemm = group.gemms[index];
  multiply_block<Shape, kTransposeA, kTransposeB>(gemm, block, tiles);
}

template <class Shape>
Group group_of(std::span<const Gemm> gemms) {
  Group group{};
  for (std::size_t index = 0; index < gemms.size(); ++index) {
    group.gemms[index] = gemms[index];
    group.first_block[index + 1] = group.first_block[index] + Shape::blocks(gemms[index]);
  }
  return group;
}

template <class Shape, bool kTransposeA, bool kTransposeB>
void launch_tiled(const Card& card, std::span<const Gemm> gemms) {
  const Group group = group_of<Shape>(gemms);
  using Stage = typename Shape::template Stage<kTransposeA, kTransposeB>;
  static_assert(Shape::kStages * sizeof(Stage) <= kPortableSharedBytes);
  enqueue(Forms{multiply<false, Shape, kTransposeA, kTransposeB>,
                multiply<true, Shape, kTransposeA, kTransposeB>},
          card.stream, group.first_block[gemms.size()], Shape::kThreads,
          Shape::kStages * sizeof(Stage), group);
}

template <class Shape>
void launch_kind(const Card& card, std::span<const Gemm> gemms) {
  const ProductKind kind = gemms.front().kind;
  if (kind == ProductKind::kInputGradient) return launch_tiled<Shape, false, false>(card, gemms);
  if (kind == ProductKind::kWeightGradient) return launch_tiled<Shape, true, true>(card, gemms);
  launch_tiled<Shape, false, true>(card, gemms);
}

// Either tiling adds in the same order.
template <class T>
void launch_group(const Card& card, std::span<const Gemm> gemms) {
  if constexpr (sizeof(T) == 2) {
    using Large = Tiling<T, true>;
    const bool is_wide = std::ranges::max(gemms, {}, &Gemm::n).n > Large::kN / 2;
    if (is_wide && group_of<Large>(gemms).first_block[gemms.size()] >= card.share)
      return launch_kind<Large>(card, gemms);
  }
  launch_kind<Tiling<T, false>>(card, gemms);
}

}  // namespace

void launch_gemms(const Card& card, std::span<const Gemm> gemms) {
  while (!gemms.empty()) {
    const auto group = gemms.first(std::min<std::size_t>(gemms.size(), Group::kCapacity));
    if (card.precision == Precision::kBf16) {
      launch_group<__nv_bfloat16>(card, group);
    } else if (card.precision == Precision::kFp16) {
      launch_group<__half>(card, group);
    } else {
      launch_group<float>(card, group);
    }
    gemms = gemms.subspan(group.size());
  }
}

}  // namespace ml::cuda
