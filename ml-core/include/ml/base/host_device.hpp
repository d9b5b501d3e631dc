#pragma once

// Marks a function that both the CPU and the CUDA back end call.
#ifdef __CUDACC__
#define ML_HOST_DEVICE __host__ __device__
#else
#define ML_HOST_DEVICE
#endif

namespace ml {

template <class T>
ML_HOST_DEVICE constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
ML_HOST_DEVICE constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

// Tensor cores read rows in pieces of 8 numbers.
ML_HOST_DEVICE constexpr int padded_width(int width) { return round_up(width, 8); }

}  // namespace ml
