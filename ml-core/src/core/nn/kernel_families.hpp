#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/nn/product_chains.hpp"

namespace ml {

// How one kernel family runs a network's products.
struct FamilyPasses {
  at::Tensor output;
  at::Tensor output_gradient;

  // Whether forward() reads each pass's fp32 input itself, or else ProductOperands::input.
  bool reads_inputs = false;
  std::function<void(std::span<const at::Tensor> inputs)> forward;

  // The gradients of the activations, and then the slices of those of the weights.
  std::function<void()> backward;
};

// Into how many slices each stage's weight gradient is cut.
std::vector<int> gradient_slices(const Network& network, int rows, Kernels kernels, Device device);

// `kernels` is what choose_kernels() gave. The operands must outlive the result.
FamilyPasses passes_of(const ProductOperands& operands, Kernels kernels);

}  // namespace ml
