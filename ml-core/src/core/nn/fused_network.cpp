#include <ml/core/nn/detail/fused_network.hpp>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/detail/precision.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/ops.hpp>

#include "core/nn/cpu/tiled_network.hpp"
#include "core/nn/cuda/generic/streamed_plan.hpp"
#include "core/nn/cuda/sm90/sm90.hpp"
#include "core/nn/narrow_plan.hpp"
#include "core/nn/network_weights.hpp"
#include "core/nn/products.hpp"

namespace ml {
namespace {

// A weight gradient has few outputs and a long sum, so a GPU splits the batch to keep itself busy.
// The slices' results should stay in its cache.
int slices_of(int rows, int weights, Kernels kernels, Device device) {
  constexpr int kMaxResults = 1 << 22;
  if (!device.is_cuda()) return 1;
  if (kernels == Kernels::kNarrow) return narrow_slices(rows);
  // Paths split the trunk's once more.
  const int wanted = rows / (kernels == Kernels::kPaths ? 512 : 256);
  return std::clamp(std::min(wanted, kMaxResults / weights), 1,
                    kernels == Kernels::kGeneric ? 32 : 16);
}

// In how many parts the gradient of each stage's outputs comes: a trunk has one from each path.
std::vector<int> parts_of(const Network& network, bool has_paths) {
  std::vector<int> parts(network.stages().size(), 1);
  if (has_paths) std::fill(parts.begin(), parts.end() - 2, std::ssize(network.stages().back()));
  return parts;
}

at::Tensor inputs_of(const PlacedLayer& layer, const at::Tensor& stage_input) {
  return stage_input.narrow(-1, layer.input_offset, padded_width(layer.inputs));
}

}  // namespace

struct FusedNetwork::Plan {
  Network network;
  Shape shape;
  Precision precision;
  Kernels kernels;
  std::vector<int> parts;
  NetworkWeights weights;
  std::vector<at::Tensor> activations;  // the input, then each kept stage's [passes, rows, width]
  at::Tensor output_gradient;
  ProductChain forward;
  ProductChain backward;
  std::vector<Product> weight_products;
  bool is_streamed = false;  // of the generic family, by its kernels for a whole pass
  at::Tensor gates;          // which they keep

  void add_forward(const Network::Stage& stage, bool is_last);
  at::Tensor add_backward(const Network::Stage& stage, std::size_t index, const at::Tensor& dy);
  void multiply(std::span<const Product> products) const;
  void multiply(const ProductChain& chain) const;
  bool reads_inputs() const {
    return kernels == Kernels::kPaths || kernels == Kernels::kNarrow || is_streamed;
  }
  void multiply_inputs(std::span<const at::Tensor> inputs) const;
  void multiply_backward() const;
  cuda::NarrowNetwork narrow() const {
    return narrow_view(network, weights, shape.rows,
                       shape.differentiable ? activations.front() : at::Tensor());
  }
};

void FusedNetwork::Plan::multiply(std::span<const Product> products) const {
  if constexpr (kBuiltWithCuda) {
    if (activations.front().is_cuda()) return cuda::multiply(products, precision);
  }
  cpu::multiply(products);
}

void FusedNetwork::Plan::multiply(const ProductChain& chain) const {
  if constexpr (kBuiltWithCuda) {
    if (kernels == Kernels::kSm90 && cuda::try_chain(chain, precision)) return;
  }
  for (const std::vector<Product>& stage : chain.stages) multiply(stage);
}

// The forward pass of the kernels that read the fp32 inputs themselves.
void FusedNetwork::Plan::multiply_inputs(
    [[maybe_unused]] std::span<const at::Tensor> inputs) const {
  if constexpr (kBuiltWithCuda) {
    if (kernels == Kernels::kPaths) return cuda::forward_by_paths(forward, inputs, precision);
    if (is_streamed) return cuda::forward_streamed(forward, inputs, gates, precision);
    cuda::NarrowForward work{
        narrow(), shape.passes, network.inputs(), {}, activations.back().data_ptr<float>()};
    std::ranges::transform(inputs, work.inputs.begin(),
                           [](const at::Tensor& input) { return input.data_ptr<float>(); });
    cuda::launch_narrow(cuda::card_of(inputs.front().device(), precision), work);
  }
}

// The gradients of the activations, and then those of the weights.
void FusedNetwork::Plan::multiply_backward() const {
  if (!reads_inputs()) multiply(backward);
  if constexpr (kBuiltWithCuda) {
    if (kernels == Kernels::kNarrow) {
      const at::Tensor slices = weights.slices_of(network.stages().front().front());
      return cuda::launch_narrow(
          cuda::card_of(slices.device(), precision),
          {narrow(), output_gradient.data_ptr(), slices.data_ptr(), int_size(slices, 0)});
    }
    if (is_streamed) cuda::backward_streamed(backward, gates, precision);
    if (kernels == Kernels::kPaths) cuda::backward_by_paths(backward, precision);
    if (kernels != Kernels::kGeneric && cuda::try_weight_gradients(weight_products, precision))
      return;
  }
  multiply(weight_products);
}

void FusedNetwork::Plan::add_forward(const Network::Stage& stage, bool is_last) {
  int width = 0;
  for (const PlacedLayer& layer : stage) width += layer.columns();
  const at::Tensor x = activations.back();
  const at::ScalarType output =
      kernels == Kernels::kPaths && shape.takes_fp16_output ? at::kHalf : at::kFloat;
  const at::Tensor y = make_buffer({shape.passes, shape.rows, width},
                                   is_last ? output : x.scalar_type(), x.device());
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
      index > 0 ? make_buffer({parts[index - 1], x.size(1), x.size(2)}, x.scalar_type(), x.device())
                : at::Tensor();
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
  const at::ScalarType operands = scalar_type(precision);
  const bool has_paths = *chosen == Kernels::kPaths;
  const std::vector<int> parts = parts_of(network, has_paths);
  std::vector<int> slices = shape.differentiable ? parts : std::vector<int>();
  for (int& count : slices) count *= slices_of(shape.rows, network.mean_size(), *chosen, device);
  plan_ = std::make_unique<Plan>(Plan{
      .network = network,
      .shape = shape,
      .precision = precision,
      .kernels = *chosen,
      .parts = parts,
      .weights = {network, shape.passes, slices, precision, device},
      .activations = {make_buffer({shape.passes, shape.rows, padded_width(network.inputs())},
                                  operands, device)},
  });
  if constexpr (kBuiltWithCuda) {
    plan_->is_streamed = *chosen == Kernels::kGeneric && device.is_cuda() &&
                         precision != Precision::kFp32 && cuda::fits_streamed(network);
    if (plan_->is_streamed && shape.differentiable)
      plan_->gates = cuda::make_gates(shape.rows, device);
  }
  const auto& stages = network.stages();
  if (*chosen == Kernels::kNarrow) {
    plan_->activations.push_back(make_buffer(
        {shape.passes, shape.rows, stages.back().front().columns()}, at::kFloat, device));
  } else {
    for (const Network::Stage& stage : stages) plan_->add_forward(stage, &stage == &stages.back());
  }
  if (!shape.differentiable) return;

  plan_->output_gradient = make_buffer({1, shape.rows, output().size(2)}, operands, device);
  if (*chosen == Kernels::kNarrow) return;
  plan_->forward.kept_passes = plan_->backward.kept_passes = 1;
  at::Tensor dy = plan_->output_gradient;
  for (std::size_t index = stages.size(); index-- > 0;) {
    dy = plan_->add_backward(stages[index], index, dy);
  }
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
  const at::Tensor& input = plan_->activations.front();
  PrepareOperands prepare = plan_->weights.preparation(passes);
  std::vector<at::Tensor> inputs;
  for (const Pass& pass : passes) {
    prepare.sources.at(inputs.size()).input = pass.input.data_ptr<float>();
    inputs.push_back(pass.input);
  }
  if (plan_->reads_inputs()) {
    launch(input.device(), prepare.weight_quads, prepare);
    return plan_->multiply_inputs(inputs);
  }
  prepare.input_quads = static_cast<int>(input.size(1) * input.size(2) / 4);
  prepare.inputs = inputs_;
  prepare.input = {input.data_ptr(), plan_->precision};
  launch(input.device(), prepare.weight_quads + prepare.input_quads, prepare);
  plan_->multiply(plan_->forward);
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
  TORCH_CHECK(shape_.differentiable, "FusedNetwork: backward needs a differentiable shape");
  if (tiled_) return tiled_->backward(gradient, accumulate);
  plan_->multiply_backward();
  plan_->weights.collect(gradient, accumulate);
}

void FusedNetwork::step(Adam& adam, std::span<const Pass> next) {
  tiled_ ? adam.step() : plan_->weights.step(adam, next);
}

}  // namespace ml
