#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// Two 16-bit numbers in one register, as the tensor cores take them.
namespace ml::cuda {

template <class T>
using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

// Through the ReLU if kRectify. That keeps a NaN.
template <class T, bool kRectify>
__device__ std::uint32_t pack(float first, float second) {
  std::uint32_t bits = 0;
#if __CUDA_ARCH__ >= 800
#define ML_CONVERT(kind) asm("cvt.rn." kind " %0, %2, %1;" : "=r"(bits) : "f"(first), "f"(second))
  if constexpr (std::is_same_v<T, __half>) {
    if constexpr (kRectify) ML_CONVERT("relu.f16x2.f32");
    if constexpr (!kRectify) ML_CONVERT("f16x2.f32");
  } else {
    if constexpr (kRectify) ML_CONVERT("relu.bf16x2.f32");
    if constexpr (!kRectify) ML_CONVERT("bf16x2.f32");
  }
#undef ML_CONVERT
#else
  const Pair<T> pair(T(kRectify && first < 0 ? 0 : first), T(kRectify && second < 0 ? 0 : second));
  memcpy(&bits, &pair, sizeof(bits));
#endif
  return bits;
}

// All ones in each half that holds a number above 0.
template <class T>
__device__ std::uint32_t positive_in(std::uint32_t bits) {
  Pair<T> pair;
  memcpy(static_cast<void*>(&pair), &bits, sizeof(pair));
  return __hgt2_mask(pair, Pair<T>(T(0.0F), T(0.0F)));
}

}  // namespace ml::cuda
