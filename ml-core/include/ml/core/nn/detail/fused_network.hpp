#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include <ATen/core/Tensor.h>

#include <ml/core/device/device.hpp>
#include <ml/core/nn/network.hpp>
#include <ml/core/tensor/detail/operand.hpp>

namespace ml {
namespace cpu {
class TiledNetwork;
}

class Adam;

// The family `asked`, or at kAuto the fastest that can run this network on the fused path. One that
// cannot run is a configuration error that says what it needs.
Result<Kernels> choose_kernels(Kernels asked, const Network& network, Precision precision,
                               Device device, bool has_perceptron_learner = false);

// A Network's forward pass and its hand-derived backward pass, over buffers that never move.
// Several passes, with other weights, noise or inputs, share each launch. Nothing here allocates
// or waits, so all of it can be captured in a graph.
class FusedNetwork {
 public:
  static constexpr int kMaxPasses = 4;
  static constexpr int kMaxLayers = 32;

  struct Shape {
    int rows = 0;
    int passes = 1;
    bool differentiable = false;     // in its first pass
    bool takes_fp16_output = false;  // which it then has where that is faster
  };

  // Contiguous fp32 tensors on the network's device.
  struct Pass {
    at::Tensor parameters;  // [parameter_size]
    at::Tensor noise;       // [noise_size]; may be undefined where no layer is noisy
    at::Tensor input;       // [rows, inputs]
  };

  // What keeps this network off the fused path, if anything does.
  static std::optional<std::string> obstacle(const Network& network);

  FusedNetwork(const Network& network, Shape shape, Precision precision, Device device,
               Kernels kernels = Kernels::kAuto);
  ~FusedNetwork();

  void forward(std::span<const Pass> passes);

  // Makes the weights of the next forward() now. Its parameters and noise must stay as they are.
  void prepare(std::span<const Pass> passes);

  // [passes, rows, width], as a rule in fp32. The last stage's layers stand side by side, each
  // padded.
  const at::Tensor& output() const;

  // [rows, width] like output(): the loss writes its gradient here, and leaves the padding at 0.
  Operand output_gradient() const;

  // Writes the gradient of the first pass's parameters, or adds it to what is there.
  void backward(const at::Tensor& gradient, bool accumulate);

  // Does what adam.step() does, where backward() has just written its one gradient. `next` are the
  // passes of the next forward(), if their noise is drawn and nothing else changes the parameters
  // before it: on a GPU their weights are then made along the way.
  void step(Adam& adam, std::span<const Pass> next = {});

 private:
  struct Plan;
  Shape shape_;
  int inputs_;
  std::unique_ptr<Plan> plan_;
  std::unique_ptr<cpu::TiledNetwork> tiled_;  // in its place, with Kernels::kTiled
};

}  // namespace ml
