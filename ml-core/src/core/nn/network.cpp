#include <ml/core/nn/network.hpp>

#include <cstring>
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

Linear view_of(const PlacedLayer& layer, const at::Tensor& flat) {
  Linear view;
  std::tie(view.weight, view.bias) = weight_and_bias(layer, flat, layer.means);
  if (layer.noisy) {
    std::tie(view.weight_sigma, view.bias_sigma) = weight_and_bias(layer, flat, layer.sigmas);
  }
  return view;
}

Result<std::vector<float>> read_floats(const Checkpoint& checkpoint, const std::string& name,
                                       const std::vector<std::int64_t>& shape) {
  const auto found = checkpoint.tensors.find(name);
  if (found == checkpoint.tensors.end()) {
    return error(ErrorKind::kCheckpoint, "it has no tensor '", name, "'");
  }
  const HostTensor& tensor = found->second;
  if (tensor.dtype != DType::kF32 || tensor.shape != shape) {
    return error(ErrorKind::kCheckpoint, "its tensor '", name, "' has the shape ",
                 at::IntArrayRef(tensor.shape), ", but the network needs fp32 of ",
                 at::IntArrayRef(shape));
  }
  std::vector<float> values(tensor.bytes.size() / sizeof(float));
  std::memcpy(values.data(), tensor.bytes.data(), values.size() * sizeof(float));
  return values;
}

}  // namespace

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
    const Linear view = view_of(layer, parameters);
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
    const Linear view = view_of(layer, parameters);
    views[layer.name + ".weight"] = view.weight;
    views[layer.name + ".bias"] = view.bias;
    if (!layer.noisy) continue;
    views[layer.name + ".weight_sigma"] = view.weight_sigma;
    views[layer.name + ".bias_sigma"] = view.bias_sigma;
  }
  return views;
}

std::vector<at::Tensor> Network::forward(const at::Tensor& parameters, const at::Tensor& input,
                                         const at::Tensor& noise, Precision precision) const {
  std::vector<at::Tensor> outputs;
  for (const Stage& stage : stages_) {
    const at::Tensor x = outputs.empty() ? input : at::cat(outputs, 1).relu();
    outputs.clear();
    for (const PlacedLayer& layer : stage) {
      Linear linear = view_of(layer, parameters);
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

Result<std::vector<std::vector<PolicyLayer>>> Network::policy_stages(
    const Checkpoint& checkpoint) const {
  std::vector<std::vector<PolicyLayer>> plain;
  for (const Stage& stage : stages_) {
    auto& layers = plain.emplace_back();
    for (const PlacedLayer& layer : stage) {
      PolicyLayer& made = layers.emplace_back();
      made.input_offset = layer.input_offset;
      made.inputs = layer.inputs;
      ML_ASSIGN_OR_RETURN(made.weight, read_floats(checkpoint, layer.name + ".weight",
                                                   {layer.outputs, layer.inputs}));
      ML_ASSIGN_OR_RETURN(made.bias,
                          read_floats(checkpoint, layer.name + ".bias", {layer.outputs}));
    }
  }
  return plain;
}

}  // namespace ml
