#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/policy.hpp>
#include <ml/base/random.hpp>
#include <ml/core/nn/layers.hpp>

namespace ml {

struct LayerSpec {
  std::string name;
  int input_offset = 0;  // where its inputs start among the outputs of the stage before
  int inputs = 0;
  int outputs = 0;
  bool noisy = false;
  float input_gradient_scale = 1;  // multiplies the gradient that it passes back
};

// A layer and its places in a network's flat buffers. There it is a row-major matrix of
// padded_width(inputs) + 1 rows by padded_width(outputs), with the bias last and zeros as padding.
struct PlacedLayer : LayerSpec {
  int means = 0;   // the matrix's offset among the parameters
  int sigmas = 0;  // if noisy: the offset of a second such matrix; these follow all the means
  int noise = 0;   // if noisy: the offset of its padded input noise, which its output noise follows

  int rows() const { return padded_width(inputs) + 1; }
  int columns() const { return padded_width(outputs); }

  // Views of its part of the parameters, or of anything laid out like them.
  Linear in(const at::Tensor& flat) const;
};

// Stages of one plain layer each, named "trunk.0" and so on. Append a head to them.
std::vector<std::vector<LayerSpec>> trunk_stages(int inputs, const std::vector<int>& widths);

// The shape of a feed-forward network, in stages like a Policy's. It holds no weights: those are
// one flat tensor, so that an optimizer step or a copy to a target network is one operation.
class Network {
 public:
  using Stage = std::vector<PlacedLayer>;

  Network(int inputs, const std::vector<std::vector<LayerSpec>>& stages);

  int inputs() const { return inputs_; }
  const std::vector<Stage>& stages() const { return stages_; }

  // Lengths of the flat buffers, padding included.
  int mean_size() const { return mean_size_; }
  int parameter_size() const { return parameter_size_; }
  int noise_size() const { return noise_size_; }

  // Fresh parameters on the CPU: xavier_linear, or noisy_linear for noisy layers.
  at::Tensor initialize(Random random) const;

  // Views of parameters, or of anything laid out like them, such as "trunk.0.weight".
  std::map<std::string, at::Tensor> named(const at::Tensor& parameters) const;

  // Sees what a stage after the first is about to read, and returns what it reads instead.
  using Hook = std::function<at::Tensor(std::size_t stage, const at::Tensor& activations)>;

  // The outputs of the last stage's layers, differentiable. Undefined `noise` turns it off.
  std::vector<at::Tensor> forward(const at::Tensor& parameters, const at::Tensor& input,
                                  const at::Tensor& noise = {},
                                  Precision precision = Precision::kFp32,
                                  const Hook& hook = {}) const;

  // A copy of the layers, without noise.
  std::vector<std::vector<PolicyLayer>> policy_stages(const at::Tensor& parameters) const;

 private:
  int inputs_;
  std::vector<Stage> stages_;
  int mean_size_ = 0;
  int parameter_size_ = 0;
  int noise_size_ = 0;
};

}  // namespace ml
