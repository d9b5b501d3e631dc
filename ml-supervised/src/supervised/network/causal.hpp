#pragma once

#include <vector>

#include <ml/supervised/recurrence.hpp>

#include "supervised/network/blueprint.hpp"

// Layers on [batch, tokens, width] that look back in time, and so keep a StateSlot.
namespace ml::supervised {

// A causal convolution's view: the input delayed by each multiple of `dilation`, oldest first.
class Taps {
 public:
  Taps(Blueprint& make, int width, int count, int dilation = 1);
  std::vector<at::Tensor> operator()(const at::Tensor& x, const Pass& pass) const;

 private:
  StateSlot history_;
  int dilation_;
};

// SiLU of a depthwise causal convolution of width 4.
Layer short_convolution(Blueprint& make, int width, bool has_bias);

// Mamba-2's decay for each head: g = -exp(A_log) dt, with dt = softplus(x + dt_bias).
class SelectiveDecay {
 public:
  SelectiveDecay(Blueprint& make, int heads);
  at::Tensor step_size(const at::Tensor& x) const;
  at::Tensor log_decay(const at::Tensor& step_size) const;

 private:
  at::Tensor a_log_;
  at::Tensor dt_bias_;
};

// The recurrence of recurrence.hpp, in chunks or as a single step.
class MatrixMemory {
 public:
  MatrixMemory(Blueprint& make, int heads, int keys, int values);

  // The inputs and the output are [batch, tokens, heads, ...].
  at::Tensor operator()(const Recurrence& inputs, const Pass& pass) const;

 private:
  StateSlot state_;
};

}  // namespace ml::supervised
