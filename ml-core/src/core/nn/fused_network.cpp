#include <ml/core/nn/fused_network.hpp>

#include <algorithm>
#include <ranges>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/precision.hpp>

#include "core/nn/cpu/tiled_network.hpp"
#include "core/nn/cuda/paths_plan.hpp"
#include "core/nn/network_weights.hpp"
#include "core/nn/products.hpp"

namespace ml {
namespace {

template <class Products>
void run(const Products& products, Device device) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_cuda()) return cuda::multiply(products);
  }
  cpu::multiply(products);
}

// A weight gradient has few outputs and a long sum, so a GPU splits the batch to keep itself busy.
// The slices' results should stay in its cache.
int slices_of(int rows, int weights, bool has_paths, Device device) {
  constexpr int kMaxResults = 1 << 22;
  const int wanted = rows / (has_paths ? 512 : 256);  // paths split the trunk's once more
  return device.is_cuda() ? std::clamp(std::min(wanted, kMaxResults / weights), 1, 16) : 1;
}

bool goes_by_paths([[maybe_unused]] const Network& network, [[maybe_unused]] Precision precision,
                   [[maybe_unused]] Device device) {
  if constexpr (kBuiltWithCuda)
    return device.is_cuda() && cuda::has_paths(network, precision, device);
  return false;
}

// In how many parts the gradient of each stage's outputs comes: a trunk has one from each path.
std::vector<int> parts_of(const Network& network, bool has_paths) {
  std::vector<int> parts(network.stages().size(), 1);
  if (has_paths) std::fill(parts.begin(), parts.end() - 2, std::ssize(network.stages().back()));
  return parts;
}

at::ScalarType output_type(FusedNetwork::Shape shape, bool has_paths) {
  return has_paths && shape.takes_fp16_output ? at::kHalf : at::kFloat;
}

at::Tensor inputs_of(const PlacedLayer& layer, const at::Tensor& stage_input) {
  return stage_input.narrow(-1, layer.input_offset, padded_width(layer.inputs));
}

}  // namespace

struct FusedNetwork::Plan {
  Shape shape;
  Precision precision;
  int inputs;
  bool has_paths;
  std::vector<int> parts;
  NetworkWeights weights;
  std::vector<at::Tensor> activations;  // the input, then each stage's [passes, rows, width]
  at::Tensor output_gradient;
  ProductChain forward;
  ProductChain backward;
  std::vector<Product> weight_products;

  void add_forward(const Network::Stage& stage, bool is_last);
  at::Tensor add_backward(const Network::Stage& stage, std::size_t index, const at::Tensor& dy);
};

void FusedNetwork::Plan::add_forward(const Network::Stage& stage, bool is_last) {
  int width = 0;
  for (const PlacedLayer& layer : stage) width += layer.columns();
  const at::Tensor x = activations.back();
  const at::Tensor y =
      at::zeros({shape.passes, shape.rows, width},
                is_last ? x.options().dtype(output_type(shape, has_paths)) : x.options());
  activations.push_back(y);

  std::vector<Product>& products = forward.stages.emplace_back();
  int column = 0;
  for (const PlacedLayer& layer : stage) {
    products.push_back({.kind = is_last ? ProductKind::kOutput : ProductKind::kHidden,
                        .x = inputs_of(layer, x),
                        .weights = weights.of(layer),
                        .result = y.narrow(2, column, layer.columns())});
    column += layer.columns();
  }
}

// Takes the gradient of the stage's outputs before their ReLU, and returns that of the stage
// before.
at::Tensor FusedNetwork::Plan::add_backward(const Network::Stage& stage, std::size_t index,
                                            const at::Tensor& dy) {
  const at::Tensor x = activations[index].narrow(0, 0, 1);
  const at::Tensor dx =
      index > 0 ? at::zeros({parts[index - 1], x.size(1), x.size(2)}, x.options()) : at::Tensor();
  if (dx.defined()) backward.stages.emplace_back();
  int column = 0;
  for (const PlacedLayer& layer : stage) {
    const at::Tensor own = dy.narrow(2, column, layer.columns());
    if (dx.defined()) {
      backward.stages.back().push_back({.kind = ProductKind::kInputGradient,
                                        .x = inputs_of(layer, x),
                                        .weights = weights.of(layer).narrow(0, 0, 1),
                                        .dy = own,
                                        .result = inputs_of(layer, dx),
                                        .scale = layer.input_gradient_scale});
    }
    weight_products.push_back({.kind = ProductKind::kWeightGradient,
                               .x = inputs_of(layer, x),
                               .dy = own,
                               .result = weights.slices_of(layer)});
    column += layer.columns();
  }
  return dx;
}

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

std::int64_t FusedNetwork::bytes_for(const Network& network, Shape shape, Precision precision,
                                     Device device) {
  if (cpu::TiledNetwork::serves(precision, device))
    return cpu::TiledNetwork::bytes_for(network, shape);
  const auto operand = static_cast<std::int64_t>(at::elementSize(scalar_type(precision)));
  const bool has_paths = goes_by_paths(network, precision, device);
  const auto output = static_cast<std::int64_t>(at::elementSize(output_type(shape, has_paths)));
  const std::vector<int> parts = parts_of(network, has_paths);
  std::int64_t row = operand * padded_width(network.inputs());
  std::int64_t gradients = 0;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    for (const PlacedLayer& layer : network.stages()[index]) {
      row += (index + 1 == parts.size() ? output : operand) * layer.columns();
      gradients += operand * parts[index] * layer.columns();
    }
  }
  const std::int64_t forward =
      shape.passes * ((shape.rows * row) + (operand * network.mean_size()));
  if (!shape.differentiable) return forward;
  const std::int64_t slices = slices_of(shape.rows, network.mean_size(), has_paths, device);
  return forward + (shape.rows * gradients) +
         (operand * slices * parts.front() * network.mean_size());
}

FusedNetwork::FusedNetwork(const Network& network, Shape shape, Precision precision,
                           Device device) {
  const std::optional<std::string> problem = obstacle(network);
  TORCH_CHECK(!problem, "FusedNetwork: ", problem.value_or(""));
  TORCH_CHECK(shape.passes <= kMaxPasses, "FusedNetwork: at most ", kMaxPasses, " passes");
  if (cpu::TiledNetwork::serves(precision, device)) {
    tiled_ = std::make_unique<cpu::TiledNetwork>(network, shape);
    return;
  }
  const auto operands = at::device(device).dtype(scalar_type(precision));
  const bool has_paths = goes_by_paths(network, precision, device);
  const std::vector<int> parts = parts_of(network, has_paths);
  std::vector<int> slices = shape.differentiable ? parts : std::vector<int>();
  for (int& count : slices) count *= slices_of(shape.rows, network.mean_size(), has_paths, device);
  plan_ = std::make_unique<Plan>(Plan{
      .shape = shape,
      .precision = precision,
      .inputs = network.inputs(),
      .has_paths = has_paths,
      .parts = parts,
      .weights = {network, shape.passes, slices, precision, device},
      .activations = {at::zeros({shape.passes, shape.rows, padded_width(network.inputs())},
                                operands)},
  });
  const auto& stages = network.stages();
  for (const Network::Stage& stage : stages) plan_->add_forward(stage, &stage == &stages.back());
  if (!shape.differentiable) return;

  plan_->output_gradient = at::zeros(output().narrow(0, 0, 1).sizes(), operands);
  plan_->forward.kept_passes = plan_->backward.kept_passes = 1;
  at::Tensor dy = plan_->output_gradient;
  for (std::size_t index = stages.size(); index-- > 0;) {
    dy = plan_->add_backward(stages[index], index, dy);
  }
}

FusedNetwork::~FusedNetwork() = default;

void FusedNetwork::forward(std::span<const Pass> passes) {
  if (tiled_) return tiled_->forward(passes);
  const at::Tensor& input = plan_->activations.front();
  TORCH_CHECK(std::ssize(passes) == plan_->shape.passes, "FusedNetwork: expected ",
              plan_->shape.passes, " passes");
  PrepareOperands prepare = plan_->weights.preparation(passes);
  std::vector<at::Tensor> inputs;
  for (const Pass& pass : passes) {
    TORCH_CHECK(pass.input.is_contiguous() && pass.input.size(0) == plan_->shape.rows &&
                    pass.input.size(1) == plan_->inputs,
                "FusedNetwork: the input must be contiguous, of ", plan_->shape.rows, " by ",
                plan_->inputs);
    prepare.sources.at(inputs.size()).input = pass.input.data_ptr<float>();
    inputs.push_back(pass.input);
  }
  if constexpr (kBuiltWithCuda) {
    if (plan_->has_paths) {
      launch(input.device(), prepare.weight_quads, prepare);
      return cuda::forward_by_paths(plan_->forward, inputs, plan_->precision);
    }
  }
  prepare.input_quads = static_cast<int>(input.size(1) * input.size(2) / 4);
  prepare.inputs = plan_->inputs;
  prepare.input = {input.data_ptr(), plan_->precision};
  launch(input.device(), prepare.weight_quads + prepare.input_quads, prepare);
  run(plan_->forward, input.device());
}

void FusedNetwork::prepare(std::span<const Pass> passes) {
  if (!tiled_) plan_->weights.make(passes);
}

const at::Tensor& FusedNetwork::output() const {
  return tiled_ ? tiled_->output() : plan_->activations.back();
}

Operand FusedNetwork::output_gradient() const {
  if (tiled_) return tiled_->output_gradient();
  return {plan_->output_gradient.data_ptr(), plan_->precision};
}

void FusedNetwork::backward(const at::Tensor& gradient, bool accumulate) {
  if (tiled_) return tiled_->backward(gradient, accumulate);
  TORCH_CHECK(plan_->shape.differentiable, "FusedNetwork: backward needs a differentiable shape");
  if constexpr (kBuiltWithCuda) {
    if (plan_->has_paths) cuda::backward_by_paths(plan_->backward, plan_->precision);
  }
  if (!plan_->has_paths) run(plan_->backward, gradient.device());
  run(plan_->weight_products, gradient.device());
  plan_->weights.collect(gradient, accumulate);
}

void FusedNetwork::step(Adam& adam, std::span<const Pass> next) {
  tiled_ ? adam.step() : plan_->weights.step(adam, next);
}

}  // namespace ml
