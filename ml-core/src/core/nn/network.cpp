#include <ml/core/nn/network.hpp>

#include <ranges>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/tensor/ops.hpp>

namespace ml {
namespace {

std::pair<at::Tensor, at::Tensor> weight_and_bias(const PlacedLayer& layer, const at::Tensor& flat,
                                                  int offset) {
  const at::Tensor matrix = flat.narrow(0, offset, layer.rows() * layer.columns())
                                .view({layer.rows(), layer.columns()})
                                .narrow(1, 0, layer.outputs);
  return {matrix.narrow(0, 0, layer.inputs).t(), matrix[layer.rows() - 1]};
}

}  // namespace

Linear PlacedLayer::in(const at::Tensor& flat) const {
  Linear view;
  std::tie(view.weight, view.bias) = weight_and_bias(*this, flat, means);
  if (noisy) std::tie(view.weight_sigma, view.bias_sigma) = weight_and_bias(*this, flat, sigmas);
  return view;
}

std::vector<std::vector<LayerSpec>> trunk_stages(int inputs, const std::vector<int>& widths) {
  std::vector<std::vector<LayerSpec>> stages;
  stages.reserve(widths.size());
  for (const int outputs : widths) {
    stages.push_back({{.name = concat("trunk.", stages.size()),
                       .inputs = std::exchange(inputs, outputs),
                       .outputs = outputs}});
  }
  return stages;
}

Network::Network(int inputs, const std::vector<std::vector<LayerSpec>>& stages) : inputs_(inputs) {
  int width = inputs;
  for (const auto& specs : stages) {
    Stage& stage = stages_.emplace_back();
    const int readable = std::exchange(width, 0);
    for (const LayerSpec& spec : specs) {
      TORCH_CHECK(spec.input_offset >= 0 && spec.input_offset + spec.inputs <= readable,
                  "Network: layer '", spec.name, "' reads outside its ", readable, " inputs");
      PlacedLayer& layer = stage.emplace_back(PlacedLayer{spec});
      layer.means = mean_size_;
      mean_size_ += layer.rows() * layer.columns();
      width += layer.outputs;
    }
  }
  parameter_size_ = mean_size_;
  for (PlacedLayer& layer : std::views::join(stages_)) {
    if (!layer.noisy) continue;
    layer.sigmas = parameter_size_;
    layer.noise = noise_size_;
    parameter_size_ += layer.rows() * layer.columns();
    noise_size_ += padded_width(layer.inputs) + layer.columns();
  }
}

at::Tensor Network::initialize(Random random) const {
  at::Tensor parameters = at::zeros({parameter_size_});
  std::uint64_t index = 0;
  for (const PlacedLayer& layer : std::views::join(stages_)) {
    const auto make = layer.noisy ? noisy_linear : xavier_linear;
    const Linear fresh = make(layer.inputs, layer.outputs, random.fork(index++));
    const Linear view = layer.in(parameters);
    view.weight.copy_(fresh.weight);
    view.bias.copy_(fresh.bias);
    if (!layer.noisy) continue;
    view.weight_sigma.copy_(fresh.weight_sigma);
    view.bias_sigma.copy_(fresh.bias_sigma);
  }
  return parameters;
}

std::map<std::string, at::Tensor> Network::named(const at::Tensor& parameters) const {
  std::map<std::string, at::Tensor> views;
  for (const PlacedLayer& layer : std::views::join(stages_)) {
    const Linear view = layer.in(parameters);
    views[layer.name + ".weight"] = view.weight;
    views[layer.name + ".bias"] = view.bias;
    if (!layer.noisy) continue;
    views[layer.name + ".weight_sigma"] = view.weight_sigma;
    views[layer.name + ".bias_sigma"] = view.bias_sigma;
  }
  return views;
}

std::vector<at::Tensor> Network::forward(const at::Tensor& parameters, const at::Tensor& input,
                                         const at::Tensor& noise, Precision precision,
                                         const Hook& hook) const {
  std::vector<at::Tensor> outputs;
  for (const Stage& stage : stages_) {
    at::Tensor x = outputs.empty() ? input : at::cat(outputs, 1).relu();
    if (hook && !outputs.empty()) x = hook(&stage - stages_.data(), x);
    outputs.clear();
    for (const PlacedLayer& layer : stage) {
      Linear linear = layer.in(parameters);
      if (layer.noisy && noise.defined()) {
        linear =
            with_noise(linear, noise.narrow(0, layer.noise, layer.inputs),
                       noise.narrow(0, layer.noise + padded_width(layer.inputs), layer.outputs));
      }
      const at::Tensor own = x.narrow(1, layer.input_offset, layer.inputs);
      outputs.push_back(apply(linear, scale_gradient(own, layer.input_gradient_scale), precision));
    }
  }
  return outputs;
}

std::vector<std::vector<PolicyLayer>> Network::policy_stages(const at::Tensor& parameters) const {
  const at::Tensor copy = parameters.detach().narrow(0, 0, mean_size_).cpu();
  std::vector<std::vector<PolicyLayer>> plain;
  for (const Stage& stage : stages_) {
    auto& layers = plain.emplace_back();
    for (const PlacedLayer& layer : stage) {
      const auto [weight, bias] = weight_and_bias(layer, copy, layer.means);
      layers.push_back(policy_layer({weight, bias}, layer.input_offset));
    }
  }
  return plain;
}

}  // namespace ml
