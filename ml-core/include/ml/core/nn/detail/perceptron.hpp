#pragma once

#include <memory>

#include <ATen/core/Tensor.h>

#include <ml/core/nn/detail/card.hpp>
#include <ml/core/nn/detail/perceptron_view.hpp>
#include <ml/core/nn/network.hpp>

namespace ml {
class Adam;
class NetworkWeights;
}  // namespace ml

namespace ml::cuda {

// Three plain layers whose weights fit in a Hopper's shared memory, so that activations need not
// go through the card's. launch_forward() in perceptron_forward.cuh takes rows to their loss and
// back to the second layer, and backward() does the rest.
class Perceptron {
 public:
  // It learns from `rows` rows at a time. choose_kernels() says whether it can run.
  Perceptron(const Network& network, at::Tensor parameters, int rows, Precision precision);
  ~Perceptron();

  Card card() const;

  // These two first round the parameters to 16 bits, unless step() has just done so.
  PerceptronWeights weights();
  PerceptronPass pass(const at::Tensor& input, const at::Tensor& order);  // which may be undefined

  // As in FusedNetwork. With `has_next`, a pass follows before the parameters change again.
  void backward(const at::Tensor& gradient, bool accumulate);
  void step(Adam& adam, bool has_next);

 private:
  Network network_;
  at::Tensor parameters_;
  Precision precision_;
  std::unique_ptr<NetworkWeights> weights_;
  at::Tensor kept_input_;
  at::Tensor second_gradient_;
  at::Tensor last_gradients_;
  PerceptronPass pass_{};
};

}  // namespace ml::cuda
