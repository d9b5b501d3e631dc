#include "core/nn/product_chains.hpp"

#include <algorithm>

#include <ATen/ATen.h>

#include <ml/core/tensor/detail/buffers.hpp>

namespace ml {
namespace {

at::Tensor inputs_of(const PlacedLayer& layer, const at::Tensor& stage_input) {
  return stage_input.narrow(-1, layer.input_offset, padded_width(layer.inputs));
}

// Takes the stage's input, and returns its output.
at::Tensor add_forward(const ProductOperands& operands, const Network::Stage& stage,
                       const at::Tensor& x, at::ScalarType type, ProductChains& chains) {
  const bool is_last = &stage == &operands.network.stages().back();
  int width = 0;
  for (const PlacedLayer& layer : stage) width += layer.columns();
  const at::Tensor y = make_buffer({x.size(0), x.size(1), width}, type, operands.device);
  std::vector<Product>& products = chains.forward.stages.emplace_back();
  int column = 0;
  for (const PlacedLayer& layer : stage) {
    products.push_back({.kind = is_last ? ProductKind::kOutput : ProductKind::kHidden,
                        .x = inputs_of(layer, x),
                        .weights = operands.weights.of(layer),
                        .result = y.narrow(2, column, layer.columns())});
    column += layer.columns();
  }
  return y;
}

// `dy` is the gradient of the stage's outputs before their ReLU, and `dx` gets that of the stage
// before, if there is one.
void add_backward(const NetworkWeights& weights, const Network::Stage& stage, const at::Tensor& x,
                  const at::Tensor& dy, const at::Tensor& dx, ProductChains& chains) {
  if (dx.defined()) chains.backward.stages.emplace_back();
  int column = 0;
  for (const PlacedLayer& layer : stage) {
    const at::Tensor own = dy.narrow(2, column, layer.columns());
    if (dx.defined()) {
      chains.backward.stages.back().push_back({.kind = ProductKind::kInputGradient,
                                               .x = inputs_of(layer, x),
                                               .weights = weights.of(layer).narrow(0, 0, 1),
                                               .dy = own,
                                               .result = inputs_of(layer, dx),
                                               .scale = layer.input_gradient_scale});
    }
    chains.weight_gradients.push_back({.kind = ProductKind::kWeightGradient,
                                       .x = inputs_of(layer, x),
                                       .dy = own,
                                       .result = weights.slices_of(layer)});
    column += layer.columns();
  }
}

}  // namespace

std::vector<int> gradient_parts(const Network& network, Kernels kernels) {
  std::vector<int> parts(network.stages().size(), 1);
  if (kernels == Kernels::kPaths)
    std::fill(parts.begin(), parts.end() - 2, std::ssize(network.stages().back()));
  return parts;
}

ProductChains chains_of(const ProductOperands& operands, Kernels kernels) {
  const auto& stages = operands.network.stages();
  const at::ScalarType hidden = operands.input.scalar_type();
  const at::ScalarType output =
      kernels == Kernels::kPaths && operands.shape.takes_fp16_output ? at::kHalf : at::kFloat;
  ProductChains chains;
  std::vector<at::Tensor> activations = {operands.input};
  for (const Network::Stage& stage : stages) {
    const at::ScalarType type = &stage == &stages.back() ? output : hidden;
    activations.push_back(add_forward(operands, stage, activations.back(), type, chains));
  }
  chains.output = activations.back();
  if (!operands.shape.differentiable) return chains;

  const auto gradient_of = [&](const at::Tensor& values, int parts) {
    return make_buffer({parts, values.size(1), values.size(2)}, hidden, operands.device);
  };
  const std::vector<int> parts = gradient_parts(operands.network, kernels);
  chains.forward.kept_passes = chains.backward.kept_passes = 1;
  at::Tensor dy = chains.output_gradient = gradient_of(chains.output, 1);
  for (std::size_t index = stages.size(); index-- > 0;) {
    const at::Tensor x = activations[index].narrow(0, 0, 1);
    const at::Tensor dx = index > 0 ? gradient_of(x, parts[index - 1]) : at::Tensor();
    add_backward(operands.weights, stages[index], x, dy, dx, chains);
    dy = dx;
  }
  return chains;
}

}  // namespace ml
