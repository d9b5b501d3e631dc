#include <ml/core/nn/detail/fused_network.hpp>

#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/detail/precision.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

#include "core/nn/cpu/tiled_network.hpp"
#include "core/nn/kernel_families.hpp"

namespace ml {

struct FusedNetwork::Plan {
  Plan(ProductOperands given, Kernels kernels)
      : operands(std::move(given)), passes(passes_of(operands, kernels)) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  ProductOperands operands;
  FamilyPasses passes;
};

// Padding may only follow a stage's last input, and each input's gradient has one writer.
std::optional<std::string> FusedNetwork::obstacle(const Network& network) {
  int layers = 0;
  int width = network.inputs();
  for (const Network::Stage& stage : network.stages()) {
    int read = 0;
    int written = 0;
    for (const PlacedLayer& layer : stage) {
      if (layer.input_offset != read) {
        return concat("layer '", layer.name, "' does not read on from where the one before stops");
      }
      const bool is_hidden = &stage != &network.stages().back();
      if (read % 8 != 0 || (is_hidden && written % 8 != 0)) {
        return concat("the widths beside layer '", layer.name, "' are not multiples of 8");
      }
      read += layer.inputs;
      written += layer.outputs;
      ++layers;
    }
    if (read != width) return concat("a stage reads ", read, " of its ", width, " inputs");
    width = written;
  }
  if (layers > kMaxLayers) return concat("the network has more than ", kMaxLayers, " layers");
  return std::nullopt;
}

FusedNetwork::FusedNetwork(const Network& network, Shape shape, Precision precision, Device device,
                           Kernels kernels)
    : shape_(shape), inputs_(network.inputs()) {
  const std::optional<std::string> problem = obstacle(network);
  TORCH_CHECK(!problem, "FusedNetwork: ", problem.value_or(""));
  TORCH_CHECK(shape.passes <= kMaxPasses, "FusedNetwork: at most ", kMaxPasses, " passes");
  const Result<Kernels> chosen = choose_kernels(kernels, network, precision, device);
  TORCH_CHECK(chosen.ok(), "FusedNetwork: ", message_of(chosen.status()));
  if (*chosen == Kernels::kTiled) {
    tiled_ = std::make_unique<cpu::TiledNetwork>(network, shape);
    return;
  }
  const std::vector<int> slices = shape.differentiable
                                      ? gradient_slices(network, shape.rows, *chosen, device)
                                      : std::vector<int>();
  plan_ = std::make_unique<Plan>(
      ProductOperands{
          .network = network,
          .shape = shape,
          .precision = precision,
          .device = device,
          .weights = {network, shape.passes, slices, precision, device},
          .input = make_buffer({shape.passes, shape.rows, padded_width(network.inputs())},
                               scalar_type(precision), device)},
      *chosen);
}

FusedNetwork::~FusedNetwork() = default;

void FusedNetwork::forward(std::span<const Pass> passes) {
  TORCH_CHECK(std::ssize(passes) == shape_.passes, "FusedNetwork: expected ", shape_.passes,
              " passes");
  for (const Pass& pass : passes) {
    TORCH_CHECK(pass.input.is_contiguous() && pass.input.sizes().equals({shape_.rows, inputs_}),
                "FusedNetwork: the input must be contiguous, of ", shape_.rows, " by ", inputs_);
  }
  if (tiled_) return tiled_->forward(passes);
  const at::Tensor& input = plan_->operands.input;
  PrepareOperands prepare = plan_->operands.weights.preparation(passes);
  std::vector<at::Tensor> inputs;
  for (const Pass& pass : passes) {
    prepare.sources.at(inputs.size()).input = pass.input.data_ptr<float>();
    inputs.push_back(pass.input);
  }
  if (!plan_->passes.reads_inputs) {
    prepare.input_quads = static_cast<int>(input.size(1) * input.size(2) / 4);
    prepare.inputs = inputs_;
    prepare.input = {input.data_ptr(), plan_->operands.precision};
  }
  launch(input.device(), prepare.weight_quads + prepare.input_quads, prepare);
  plan_->passes.forward(inputs);
}

void FusedNetwork::prepare(std::span<const Pass> passes) {
  if (!tiled_) plan_->operands.weights.make(passes);
}

const at::Tensor& FusedNetwork::output() const {
  return tiled_ ? tiled_->output() : plan_->passes.output;
}

Operand FusedNetwork::output_gradient() const {
  if (tiled_) return tiled_->output_gradient();
  return {plan_->passes.output_gradient.data_ptr(), plan_->operands.precision};
}

void FusedNetwork::backward(const at::Tensor& gradient, bool accumulate) {
  TORCH_CHECK(shape_.differentiable, "FusedNetwork: backward needs a differentiable shape");
  if (tiled_) return tiled_->backward(gradient, accumulate);
  plan_->passes.backward();
  plan_->operands.weights.collect(gradient, accumulate);
}

void FusedNetwork::step(Adam& adam, std::span<const Pass> next) {
  tiled_ ? adam.step() : plan_->operands.weights.step(adam, next);
}

}  // namespace ml
