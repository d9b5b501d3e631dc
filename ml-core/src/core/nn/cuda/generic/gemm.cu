// Many small matrix products of different shapes in one launch, each with its layer's epilogue.
// A training step is a chain of such products that each take microseconds, so it is bound by the
// number of launches. cuBLAS cannot group products that have epilogues, so this is written by hand.
#include <algorithm>

#include <ml/core/device/launch.cuh>

#include "core/nn/cuda/generic/gemm.hpp"
#include "core/nn/cuda/generic/tile.cuh"

namespace ml::cuda {
namespace {

// A block computes kM x kN of one product, and each of its warps kWarpM x kWarpN of that.
// kStages tiles of each operand are in flight.
template <class T>
struct Tiling {
  using Number = T;
  static constexpr int kM = 64;
  static constexpr int kN = 64;
  static constexpr int kWarpM = 16;
  static constexpr int kWarpN = 32;
  static constexpr int kStages = 3;
  static constexpr int kDepth = 128 / sizeof(T);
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
struct alignas(2 * sizeof(T)) Pair {
  T first;
  T second;
};

template <class T>
__device__ T* element(const Matrix& matrix, int row, int column) {
  return static_cast<T*>(matrix.data) + static_cast<std::int64_t>(row) * matrix.stride + column;
}

template <class T>
__device__ void store(T* to, float first, float second) {
  *reinterpret_cast<Pair<T>*>(to) = {static_cast<T>(first), static_cast<T>(second)};
}

// Unlike fmaxf it keeps a NaN, which must reach the loss.
__device__ float relu(float x) { return x < 0 ? 0.0F : x; }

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

  const auto fetch = [&](int stage, int k) {
    if (k < k_end) {
      const T* a = kTransposeA ? element<T>(gemm.a, k, m) : element<T>(gemm.a, m, k);
      const T* b = kTransposeB ? element<T>(gemm.b, k, n) : element<T>(gemm.b, n, k);
      stages[stage].a.template fetch<Shape::kThreads>(a, gemm.a.stride, gemm.m - m, k_end - k);
      stages[stage].b.template fetch<Shape::kThreads>(b, gemm.b.stride, gemm.n - n, k_end - k);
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

  // Read now, so that the epilogue does not wait for memory.
  [[maybe_unused]] Pair<T> extra[decltype(result)::kPairs];
  if constexpr (!kOfWeights) {
    for_each_inside([&](int pair, int row, int column, float, float) {
      extra[pair] = *reinterpret_cast<const Pair<T>*>(element<T>(gemm.extra, row, column));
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
  for_each_inside([&](int pair, int row, int column, float first, float second) {
    if constexpr (kOfWeights) {
      store(element<T>(gemm.c, row, column) + slice * gemm.slice_stride, first, second);
    } else {
      const float2 known = {static_cast<float>(extra[pair].first),
                            static_cast<float>(extra[pair].second)};
      if constexpr (!kTransposeB) {
        store(element<T>(gemm.c, row, column), known.x > 0 ? gemm.scale * first : 0.0F,
              known.y > 0 ? gemm.scale * second : 0.0F);
      } else if (gemm.kind == ProductKind::kHidden) {
        store(element<T>(gemm.c, row, column), relu(first + known.x), relu(second + known.y));
      } else {
        store(element<float>(gemm.c, row, column), first + known.x, second + known.y);
      }
    }
  });
}

template <class Shape, bool kTransposeA, bool kTransposeB>
__global__ void __launch_bounds__(Shape::kThreads) multiply(const __grid_constant__ Group group) {
  extern __shared__ __align__(16) unsigned char tiles[];
  int index = 0;
  while (static_cast<int>(blockIdx.x) >= group.first_block[index + 1]) ++index;
  const Gemm gemm = group.gemms[index];
  const int block = static_cast<int>(blockIdx.x) - group.first_block[index];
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
  enqueue(multiply<Shape, kTransposeA, kTransposeB>, card.stream, group.first_block[gemms.size()],
          Shape::kThreads, Shape::kStages * sizeof(Stage), group);
}

template <class T>
void launch_group(const Card& card, std::span<const Gemm> gemms) {
  using Shape = Tiling<T>;
  const ProductKind kind = gemms.front().kind;
  if (kind == ProductKind::kInputGradient) return launch_tiled<Shape, false, false>(card, gemms);
  if (kind == ProductKind::kWeightGradient) return launch_tiled<Shape, true, true>(card, gemms);
  launch_tiled<Shape, false, true>(card, gemms);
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
