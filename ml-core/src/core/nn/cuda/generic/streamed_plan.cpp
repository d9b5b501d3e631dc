#include "core/nn/cuda/generic/streamed_plan.hpp"

#include <algorithm>

#include <ml/core/tensor/detail/buffers.hpp>

#include "core/nn/cuda/generic/streamed.hpp"

namespace ml::cuda {
namespace {

constexpr int kTile = 64;

int inputs_of(const Product& product) { return int_size(product.weights, 1) - 1; }
int outputs_of(const Product& product) { return int_size(product.weights, 2); }

int place_of(const Product& product, int input, int output) {
  return static_cast<int>(product.weights.storage_offset()) + (input * outputs_of(product)) +
         output;
}

void add_tile(StreamedPass& pass, const Product& product, int input, int output) {
  pass.tiles.at(pass.tile_count++) = {
      .place = place_of(product, input, output),
      .stride = static_cast<std::int16_t>(outputs_of(product)),
      .rows = static_cast<std::int8_t>(std::min(inputs_of(product) - input, kTile)),
      .columns = static_cast<std::int8_t>(std::min(outputs_of(product) - output, kTile))};
}

StreamedPass pass_through(const Product& second, const Product& last, const at::Tensor& gates) {
  return {.weights = second.weights.storage().data(),
          .pass_weights = static_cast<int>(second.weights.stride(0)),
          .passes = int_size(second.x, 0),
          .rows = int_size(second.x, 1),
          .widths = {0, inputs_of(second), outputs_of(second), outputs_of(last)},
          .gates = gates.defined() ? static_cast<std::uint32_t*>(gates.data_ptr()) : nullptr};
}

}  // namespace

bool fits_streamed(const Network& network) {
  return network.stages().size() == 3 &&
         is_perceptron_within(network, StreamedPass::kMaxInputs, StreamedPass::kMaxWidth,
                              StreamedPass::kMaxOutputs);
}

at::Tensor make_gates(int rows, Device device) {
  return make_buffer({ceil_div(rows, StreamedPass::kBlockRows), StreamedPass::kGateWords}, at::kInt,
                     device);
}

void forward_streamed(const ProductChain& chain, std::span<const at::Tensor> inputs,
                      const at::Tensor& gates, Precision precision) {
  const Product& first = chain.stages[0].front();
  const Product& second = chain.stages[1].front();
  const Product& last = chain.stages[2].front();
  StreamedPass pass = pass_through(second, last, gates);
  pass.widths[0] = inputs_of(first);
  pass.hidden = {first.result.data_ptr(), second.result.data_ptr()};
  std::ranges::transform(chain.stages, pass.biases.begin(), [](const std::vector<Product>& stage) {
    return place_of(stage.front(), inputs_of(stage.front()), 0);
  });
  pass.input_width = int_size(inputs.front(), 1);
  std::ranges::transform(inputs, pass.inputs.begin(),
                         [](const at::Tensor& input) { return input.data_ptr<float>(); });
  pass.kept_input = first.x.data_ptr();
  pass.output = last.result.data_ptr<float>();
  for (const Product* layer : {&first, &second}) {
    for (int output = 0; output < outputs_of(*layer); output += kTile) {
      for (int input = 0; input < inputs_of(*layer); input += kTile)
        add_tile(pass, *layer, input, output);
      if (layer == &second) add_tile(pass, last, output, 0);
    }
  }
  launch_streamed(card_of(first.x.device(), precision), pass);
}

void backward_streamed(const ProductChain& chain, const at::Tensor& gates, Precision precision) {
  const Product& last = chain.stages[0].front();
  const Product& second = chain.stages[1].front();
  StreamedPass pass = pass_through(second, last, gates);
  pass.hidden = {second.result.data_ptr(), last.result.data_ptr()};
  pass.output_gradient = last.dy.data_ptr();
  for (const Product* layer : {&last, &second}) {
    for (int input = 0; input < inputs_of(*layer); input += kTile) {
      for (int output = 0; output < outputs_of(*layer); output += kTile)
        add_tile(pass, *layer, input, output);
    }
  }
  launch_streamed(card_of(last.x.device(), precision), pass);
}

}  // namespace ml::cuda
