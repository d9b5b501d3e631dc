#pragma once

#include <optional>
#include <string>

#include "supervised/network/layers.hpp"

// The parts of the temporal fusion transformer.
namespace ml::supervised {

// For the layers that carry the past to the future, along which no residual runs.
inline constexpr DenseOptions kUnitGainNoBias = {.bias = false, .gain = kUnitGain};

// LayerNorm(skip + GLU(dropout(x))). With groups there is one for each, on [groups, inputs, rows].
class GatedSkip {
 public:
  GatedSkip(Blueprint& make, const std::string& name, int inputs, int outputs, float dropout,
            int groups = 0, double gain = 1);
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& skip, const Pass& pass) const;

 private:
  Dropout drop_;
  Dense gate_;
  Norm norm_;
  int features_;  // their dimension
};

// The gated residual network: GatedSkip(W1 ELU(W2 x + W3 context), x).
class GatedResidual {
 public:
  struct Form {
    int hidden;
    int inputs = hidden;
    int outputs = hidden;
    bool has_context = false;
    int groups = 0;   // as in GatedSkip
    double gain = 1;  // of the last norm, at first
  };

  GatedResidual(Blueprint& make, const std::string& name, Form form, float dropout);
  at::Tensor operator()(const at::Tensor& x, const Pass& pass,
                        const at::Tensor& context = {}) const;

 private:
  Dense first_;
  Dense second_;
  GatedSkip gate_;
  std::optional<Dense> context_;
  std::optional<Dense> skip_;
};

class Lstm {
 public:
  struct Cell {
    at::Tensor c;
    at::Tensor h;
  };

  Lstm(Blueprint& make, const std::string& name, int width);

  // Over [batch, tokens, width], from `cell`, which becomes the last one.
  at::Tensor operator()(const at::Tensor& x, Cell& cell, const Pass& pass) const;

 private:
  Dense input_;
  Dense recurrent_;
  at::Tensor bias_;
};

}  // namespace ml::supervised
