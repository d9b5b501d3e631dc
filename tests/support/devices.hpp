#pragma once

#include <vector>

#include <ATen/ATen.h>

#include <ml/base/storage/checkpoint.hpp>
#include <ml/core/device/execution.hpp>

#include "support/catch.hpp"

// One test body for both devices: it sees `device`, and its CUDA copy carries the tag [gpu].
#define ML_DEVICE_TEST(name) ML_DEVICE_TEST_AT(name, INTERNAL_CATCH_UNIQUE_NAME(device_test_))
#define ML_DEVICE_TEST_AT(name, function)                                    \
  static void function(at::Device device);                                   \
  TEST_CASE(name " (cpu)") { function(at::Device(at::kCPU)); }               \
  TEST_CASE(name " (cuda)", "[gpu]") { function(at::Device(at::kCUDA, 0)); } \
  static void function(at::Device device)

namespace ml::test {

inline std::vector<Path> paths_on(at::Device device) {
  if (device.is_cuda()) return {Path::kReference, Path::kGraph, Path::kFused};
  return {Path::kReference, Path::kFused};
}

// All of a checkpoint's fp32 tensors, end to end.
inline at::Tensor weights_of(Checkpoint checkpoint) {
  std::vector<at::Tensor> parts;
  parts.reserve(checkpoint.tensors.size());
  for (auto& [name, stored] : checkpoint.tensors) {
    parts.push_back(at::from_blob(stored.bytes.data(), stored.shape).flatten());
  }
  return at::cat(parts);
}

// |actual - expected| / |expected| in the Euclidean norm. NaN, which fails any bound, for a NaN.
inline double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  const at::Tensor a = actual.detach().cpu().to(at::kDouble);
  const at::Tensor e = expected.detach().cpu().to(at::kDouble);
  return a.sub(e).norm().item<double>() / (e.norm().item<double>() + 1e-30);
}

}  // namespace ml::test
