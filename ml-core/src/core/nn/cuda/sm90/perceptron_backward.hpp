#pragma once

#include <ml/core/nn/detail/card.hpp>
#include <ml/core/nn/detail/perceptron_view.hpp>

namespace ml::cuda {

// What is left of a Perceptron's backward pass after its forward kernel.
struct PerceptronBackward {
  PerceptronPass pass;
  CUtensorMap input;            // of pass.kept_input
  CUtensorMap second_gradient;  // of pass.second_gradient
  int groups;                   // in a block; each takes 64 units of the first layer
  int parts;                    // the blocks that it takes to cover both hidden layers
  int slices;                   // of the rows
  int slice_stride;
  CUtensorMap first;   // the layers' gradients, in slabs of 16 rows: this one with its bias,
  CUtensorMap second;  // and this one without
  void* second_bias;   // these two in the first slice
  void* last;
  bool launches_next;  // see await_earlier_kernels
};

void launch_backward(const Card& card, const PerceptronBackward& work);

}  // namespace ml::cuda
