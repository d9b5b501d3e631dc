#pragma once

#include <ATen/core/Tensor.h>

#include <ml/base/status.hpp>

// The gated delta rule (Yang, Kautz and Hatamizadeh, 2025) and Mamba-2 (Dao and Gu, 2024). Each
// head has a state S of [K, V], and a step is
//
//   S <- exp(g) S;   S <- S + k n^T;   y = S^T q
//
// where n = beta (v - S^T k) in the delta rule, and n = v in Mamba-2.
namespace ml::supervised {

inline constexpr int kMaxKeyWidth = 256;

// For one step, leave out the dimension `steps`.
struct Recurrence {
  at::Tensor q;     // [heads, steps, K], already scaled
  at::Tensor k;     // [heads, steps, K]
  at::Tensor v;     // [heads, steps, V]
  at::Tensor g;     // [heads, steps]: the logarithm of the decay
  at::Tensor beta;  // [heads, steps]; undefined for Mamba-2

  Recurrence mapped(const auto& map) const {
    return {map(q), map(k), map(v), map(g), beta.defined() ? map(beta) : beta};
  }
};

struct ScanResult {
  at::Tensor output;  // [heads, steps, V]
  at::Tensor state;   // [heads, K, V], after the last step
};

// All steps from `state` on, as matrix products over `chunk` steps at a time. For training: it is
// differentiable, in fp32 or fp64.
Result<ScanResult> scan_chunks(const Recurrence& inputs, const at::Tensor& state, int chunk = 32);

// One step, which changes `state` in place and writes `output`, [heads, V]. For streaming: it is
// one kernel on contiguous fp32 tensors, and has no gradient.
Status scan_step(const Recurrence& inputs, const at::Tensor& state, const at::Tensor& output);

// All steps, each with scan_step()'s kernel, which changes `state` in place. It returns their
// output, [heads, steps, V]. For the delta rule on a CPU that is faster than scan_chunks().
Result<at::Tensor> scan_steps(const Recurrence& inputs, const at::Tensor& state);

}  // namespace ml::supervised
