#pragma once

#include "supervised/network/causal.hpp"
#include "supervised/network/layers.hpp"

// The two cells of xLSTM. Their input gates are exponential, and their forget gates sigmoid. A
// stabiliser m, with m <- max(m + log f, log i), scales each state by exp(-m). It cancels in the
// output, so it needs no gradient. Tensors are [batch, tokens, heads, ...].
namespace ml::supervised {

// C <- f C + i k v^T;   n <- f n + i k;   h = C^T q / max(|n . q|, 1)
class MatrixCell {
 public:
  MatrixCell(Blueprint& make, int heads, int width);

  // The gates are given before their activations.
  at::Tensor operator()(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                        const at::Tensor& input_gate, const at::Tensor& forget_gate,
                        const Pass& pass) const;

 private:
  MatrixMemory memory_;
  StateSlot stabilizer_;
};

// c <- f c + i tanh(z);   n <- f n + i;   h = sigmoid(o) c / n, where each head's h feeds its
// gates.
class ScalarCell {
 public:
  ScalarCell(Blueprint& make, int heads, int width);

  // Of the input's share of i, f, z and o, side by side.
  at::Tensor operator()(const at::Tensor& gates, const Pass& pass) const;

 private:
  at::Tensor on_host(const at::Tensor& gates, const Pass& pass) const;

  Dense recurrent_;
  StateSlot state_;
};

}  // namespace ml::supervised
