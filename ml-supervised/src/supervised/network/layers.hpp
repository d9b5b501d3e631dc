#pragma once

#include <cmath>
#include <numbers>
#include <string>

#include <ml/core/nn/layers.hpp>

#include "supervised/network/blueprint.hpp"

// The layers that models share. As a rule each works on the last dimension. None has a backward
// pass that adds atomically on CUDA.
namespace ml::supervised {

// a b, with the product in the pass's precision.
at::Tensor product(const at::Tensor& a, const at::Tensor& b, const Pass& pass);

// Whether a cell that goes token by token can do so in plain loops, as in a forecast on the CPU.
// ATen takes longer to start one of its small operations than to do it.
bool steps_on_host(const at::Tensor& x, const Pass& pass);

inline float host_sigmoid(float x) { return 1 / (1 + std::exp(-x)); }
inline float host_tanh(float x) { return (2 * host_sigmoid(2 * x)) - 1; }  // quicker than std::tanh

struct DenseOptions {
  bool bias = true;
  double gain = 1;  // of the first weights, which are uniform within gain / sqrt(inputs)
  int groups = 0;   // if any, a layer for each, on [..., groups, inputs]
  bool bias_starts_at_zero = false;

  // The groups are on [groups, inputs, rows]. Where they are narrow and many, ATen's operations are
  // much faster along the rows.
  bool has_rows_last = false;
};

// A last layer starts near 0, so that the first forecasts are near the mean.
inline constexpr DenseOptions kHead = {.gain = 0.1};
// Keeps the variance of its input, for a deep path that has no residual around it.
inline constexpr double kUnitGain = std::numbers::sqrt3;
inline constexpr DenseOptions kNoBias = {.bias = false};

class Dense {
 public:
  Dense(Blueprint& make, const std::string& name, std::int64_t inputs, std::int64_t outputs,
        DenseOptions options = {});
  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const;

  // Adds its outputs for one token to `y`, where steps_on_host() holds.
  void add_to(const float* x, float* y) const;

 private:
  Linear linear_;
  bool has_rows_last_;
};

enum class NormKind : std::uint8_t { kLayer, kLayerRowsLast, kRms, kBatch };

class Norm {
 public:
  // With `groups`, a layer norm has a gain and a bias for each, on [..., groups, width], or with
  // the rows last on [groups, width, rows].
  Norm(Blueprint& make, const std::string& name, NormKind kind, int width, int groups = 0,
       double first_gain = 1);
  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const;

 private:
  NormKind kind_;
  at::Tensor gain_;
  at::Tensor bias_;
  at::Tensor mean_;
  at::Tensor variance_;
};

// Draws one mask in each pass, so apply it once.
class Dropout {
 public:
  Dropout(Blueprint& make, float rate) : site_(make.dropouts++), rate_(rate) {}
  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const;

 private:
  int site_;
  float rate_;
};

// [batch, tokens, heads * width] as [batch, heads, tokens, width], and back.
at::Tensor split_heads(const at::Tensor& x, std::int64_t heads);
at::Tensor join_heads(const at::Tensor& x);

// softmax(q k^T / sqrt(width)). If causal, the queries belong to the last of the keys' tokens.
at::Tensor attention_weights(const at::Tensor& q, const at::Tensor& k, bool is_causal,
                             const Pass& pass);

}  // namespace ml::supervised
