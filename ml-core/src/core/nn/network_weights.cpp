#include "core/nn/network_weights.hpp"

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/detail/precision.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/ops.hpp>

#include "core/nn/cuda/generic/update.hpp"

namespace ml {
namespace {

static_assert(FusedNetwork::kMaxLayers == std::tuple_size_v<decltype(LayerTable::entries)>);
static_assert(FusedNetwork::kMaxPasses == PrepareOperands::kMaxPasses);

LayerTable table_of(const Network& network, std::span<const int> slices) {
  LayerTable table{};
  for (std::size_t stage = 0; stage < network.stages().size(); ++stage) {
    for (const PlacedLayer& layer : network.stages()[stage]) {
      table.entries.at(table.count++) = {.means = layer.means / 4,
                                         .sigmas = layer.noisy ? layer.sigmas / 4 : -1,
                                         .noise = layer.noise,
                                         .inputs = padded_width(layer.inputs),
                                         .row_quads = layer.columns() / 4,
                                         .slices = slices.empty() ? 0 : slices[stage]};
    }
  }
  return table;
}

at::Tensor matrices_of(const PlacedLayer& layer, const at::Tensor& buffer) {
  return buffer.narrow(1, layer.means, layer.rows() * layer.columns())
      .unflatten(1, {layer.rows(), layer.columns()});
}

}  // namespace

NetworkWeights::NetworkWeights(const Network& network, int passes, std::span<const int> slices,
                               Precision precision, Device device)
    : layers_(table_of(network, slices)),
      is_noisy_(network.noise_size() > 0),
      precision_(precision),
      weights_(make_buffer({passes, network.mean_size()}, scalar_type(precision), device)),
      slices_(make_buffer({slices.empty() ? 0 : std::ranges::max(slices), network.mean_size()},
                          scalar_type(precision), device)) {
  if (slices.empty() || !device.is_cuda()) return;
  squares_ =
      make_buffer({ceil_div(network.mean_size() / 4, cuda::kUpdateThreads)}, at::kFloat, device);
  readers_ = make_buffer({}, at::kInt, device);
}

at::Tensor NetworkWeights::of(const PlacedLayer& layer) const {
  return matrices_of(layer, weights_);
}

at::Tensor NetworkWeights::slices_of(const PlacedLayer& layer) const {
  return matrices_of(layer, slices_).narrow(0, 0, layers_.containing(layer.means / 4).slices);
}

PrepareOperands NetworkWeights::kernel_for(Passes passes) const {
  TORCH_CHECK(std::ssize(passes) <= weights_.size(0), "FusedNetwork: too many passes");
  PrepareOperands kernel{.layers = layers_,
                         .passes = static_cast<int>(passes.size()),
                         .weight_quads = static_cast<int>(weights_.size(1) / 4),
                         .weights = {weights_.data_ptr(), precision_}};
  for (int index = 0; const FusedNetwork::Pass& pass : passes) {
    TORCH_CHECK(pass.noise.defined() || !is_noisy_, "FusedNetwork: a pass lacks its noise");
    kernel.sources.at(index++) = {structs_in<Quad<float>>(pass.parameters),
                                  pass.noise.defined() ? pass.noise.data_ptr<float>() : nullptr};
  }
  return kernel;
}

PrepareOperands NetworkWeights::preparation(Passes passes) {
  PrepareOperands kernel = kernel_for(passes);
  noise_ = kernel.sources.front().noise;
  const std::optional<PrepareOperands> made = std::exchange(made_, std::nullopt);
  if (made &&
      std::ranges::equal(made->sources, kernel.sources, &PrepareOperands::Source::has_weights_of)) {
    kernel.weight_quads = 0;
  }
  return kernel;
}

void NetworkWeights::make(Passes passes) {
  made_ = kernel_for(passes);
  launch(weights_.device(), made_->weight_quads, *made_);
}

void NetworkWeights::collect(const at::Tensor& gradient, bool accumulate) const {
  const CollectGradient kernel{.layers = layers_,
                               .slices = {slices_.data_ptr(), precision_},
                               .weight_quads = static_cast<int>(slices_.size(1) / 4),
                               .noise = noise_,
                               .accumulate = accumulate,
                               .gradient = structs_in<Quad<float>>(gradient)};
  if constexpr (kBuiltWithCuda) {
    if (gradient.is_cuda()) {
      return cuda::launch_collect(cuda::current_stream(gradient.device()), kernel,
                                  squares_.data_ptr<float>());
    }
  }
  cpu::launch(kernel.weight_quads, kernel);
}

void NetworkWeights::step(Adam& adam, [[maybe_unused]] Passes next) {
  TORCH_CHECK(adam.parameters_.size() == 1 && slices_.size(0) > 0,
              "FusedNetwork: a step needs a differentiable shape, and an Adam of one parameter");
  if constexpr (kBuiltWithCuda) {
    if (weights_.is_cuda()) {
      cuda::Update update{adam.decision(), adam.step_of(0), kernel_for(next),
                          readers_.data_ptr<int>()};
      update.decide.squares = squares_.data_ptr<float>();
      update.decide.chunks = static_cast<int>(squares_.numel());
      for (const FusedNetwork::Pass& pass : next) {
        const float* parameters = pass.parameters.data_ptr<float>();
        TORCH_CHECK(parameters == update.take.parameters || parameters == update.take.averages,
                    "FusedNetwork: the next passes must read Adam's parameters or their averages");
      }
      made_ = update.next;
      return cuda::launch_update(cuda::current_stream(weights_.device()), update);
    }
  }
  adam.step();
}

}  // namespace ml
