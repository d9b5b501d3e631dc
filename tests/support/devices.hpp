#pragma once

#include <ATen/core/Tensor.h>
#include <catch2/catch.hpp>

// One test body for both devices: it sees `device`, and its CUDA copy carries the tag [gpu].
#define ML_DEVICE_TEST(name) ML_DEVICE_TEST_AT(name, INTERNAL_CATCH_UNIQUE_NAME(device_test_))
#define ML_DEVICE_TEST_AT(name, function)                                    \
  static void function(at::Device device);                                   \
  TEST_CASE(name " (cpu)") { function(at::Device(at::kCPU)); }               \
  TEST_CASE(name " (cuda)", "[gpu]") { function(at::Device(at::kCUDA, 0)); } \
  static void function(at::Device device)

namespace ml::test {

// |actual - expected| / |expected| in the Euclidean norm. NaN, which fails any bound, for a NaN.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  const at::Tensor a = actual.detach().cpu().to(at::kDouble);
  const at::Tensor e = expected.detach().cpu().to(at::kDouble);
  return a.sub(e).norm().item<double>() / (e.norm().item<double>() + 1e-30);
}

}  // namespace ml::test
