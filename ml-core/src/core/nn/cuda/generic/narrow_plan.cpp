#include "core/nn/cuda/generic/narrow_plan.hpp"

#include <algorithm>

#include <ml/core/tensor/detail/buffers.hpp>

namespace ml::cuda {
namespace {

NarrowNetwork view_of(const ProductOperands& operands) {
  using Layer = NarrowNetwork::Layer;
  const auto layer_of = [](const Network::Stage& stage) {
    return Layer{stage.front().means, padded_width(stage.front().inputs), stage.front().columns()};
  };
  const auto& stages = operands.network.stages();
  return {.first = layer_of(stages.front()),
          .second = stages.size() == 3 ? layer_of(stages[1]) : Layer{},
          .last = layer_of(stages.back()),
          .weights = operands.weights.of(stages.front().front()).data_ptr(),
          .pass_weights = operands.network.mean_size(),
          .rows = operands.shape.rows,
          .kept_input = operands.shape.differentiable ? operands.input.data_ptr() : nullptr};
}

}  // namespace

bool fits_narrow(const Network& network) {
  const auto& stages = network.stages();
  return (stages.size() == 2 || stages.size() == 3) &&
         is_perceptron_within(network, NarrowNetwork::kMaxWidth, NarrowNetwork::kMaxWidth,
                              NarrowNetwork::kMaxOutputs);
}

FamilyPasses narrow_passes(const ProductOperands& operands) {
  const FusedNetwork::Shape& shape = operands.shape;
  const int width = operands.network.stages().back().front().columns();
  const at::Tensor output =
      make_buffer({shape.passes, shape.rows, width}, at::kFloat, operands.device);
  const at::Tensor gradient =
      shape.differentiable
          ? make_buffer({1, shape.rows, width}, operands.input.scalar_type(), operands.device)
          : at::Tensor();
  const auto forward = [&operands, output](std::span<const at::Tensor> inputs) {
    NarrowForward work{.network = view_of(operands),
                       .passes = operands.shape.passes,
                       .input_width = operands.network.inputs(),
                       .output = output.data_ptr<float>()};
    std::ranges::transform(inputs, work.inputs.begin(),
                           [](const at::Tensor& input) { return input.data_ptr<float>(); });
    launch_narrow(card_of(output.device(), operands.precision), work);
  };
  const auto backward = [&operands, gradient] {
    const at::Tensor slices = operands.weights.slices_of(operands.network.stages().front().front());
    launch_narrow(card_of(slices.device(), operands.precision),
                  {view_of(operands), gradient.data_ptr(), slices.data_ptr(), int_size(slices, 0)});
  };
  return {output, gradient, /*reads_inputs=*/true, forward, backward};
}

}  // namespace ml::cuda
