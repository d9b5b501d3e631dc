#include <ml/core/nn/detail/perceptron.hpp>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/core/device/detail/precision.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/nn/detail/slab.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

#include "core/nn/cuda/sm90/perceptron_backward.hpp"
#include "core/nn/cuda/sm90/sm90.hpp"
#include "core/nn/cuda/sm90/tensor_map.hpp"
#include "core/nn/network_weights.hpp"

namespace ml::cuda {
namespace {

const PlacedLayer& layer_of(const Network& network, int index) {
  return network.stages()[index].front();
}

// How the two kernels share out the rows. The workers and the slices set the order of sums, so they
// do not depend on the run's share of the card.
struct WorkSplit {
  int blocks;  // forward
  int workers;
  int groups;  // backward
  int parts;
  int slices;

  WorkSplit(const Network& network, int rows, const Card& card) {
    const int tiles = ceil_div(rows, kSlab);
    const auto evenly = [tiles](int most) { return ceil_div(tiles, ceil_div(tiles, most)); };
    workers = evenly(PerceptronPass::kGroups * card.multiprocessors);
    blocks = workers <= card.share ? workers : ceil_div(workers, PerceptronPass::kGroups);
    const int slabs =
        ceil_div(std::max(layer_of(network, 0).columns(), layer_of(network, 1).columns()), kSlab);
    const auto groups_on = [&](int multiprocessors) {
      return slabs > 1 && slabs * tiles > multiprocessors ? 2 : 1;
    };
    groups = groups_on(card.share);
    parts = ceil_div(slabs, groups);
    // Slices of one tile would make a small run 3% quicker alone, and a population 25% slower.
    slices =
        evenly(std::min(card.multiprocessors / ceil_div(slabs, groups_on(card.multiprocessors)),
                        ceil_div(tiles, 2)));
  }
};

}  // namespace

bool fits_perceptron(const Network& network) {
  return network.stages().size() == 3 && network.noise_size() == 0 &&
         !FusedNetwork::obstacle(network) &&
         is_perceptron_within(network, PerceptronWeights::kMaxInputs, PerceptronWeights::kMaxWidth,
                              PerceptronWeights::kMaxOutputs);
}

Perceptron::Perceptron(const Network& network, at::Tensor parameters, int rows, Precision precision)
    : network_(network), parameters_(std::move(parameters)), precision_(precision) {
  TORCH_CHECK(card().uses_wgmma && fits_perceptron(network),
              "Perceptron: the network or the card does not fit");
  const WorkSplit split(network, rows, card());
  weights_ = std::make_unique<NetworkWeights>(network, 1, std::vector(3, split.slices), precision,
                                              buffer_device(parameters_));
  const at::Tensor first = weights_->of(layer_of(network, 0));
  const at::Tensor second = weights_->of(layer_of(network, 1));
  const at::Tensor last = weights_->of(layer_of(network, 2));
  const int one = padded_width(network.inputs());
  kept_input_ = make_buffer({1, rows, kSlab + (one < kSlab ? 0 : PerceptronWeights::kRestColumns)},
                            first.scalar_type(), first.device());
  second_gradient_ = make_buffer({1, rows, second.size(2)}, first.scalar_type(), first.device());
  last_gradients_ =
      make_buffer({split.workers, PerceptronPass::kLastFloats}, at::kFloat, first.device());
  if (first.is_meta()) return;  // a dry run has no addresses to map
  pass_ = {.weights = {.first = map_of(first, kSlab),
                       .rest = map_of(first, PerceptronWeights::kRestColumns),
                       .second = map_of(second.slice(1, 0, -1), kSlab),
                       .second_bias = second[0][-1].data_ptr(),
                       .last = last.data_ptr(),
                       .inputs = network.inputs(),
                       .one = one,
                       .first_width = layer_of(network, 0).columns(),
                       .second_width = layer_of(network, 1).columns(),
                       .outputs = layer_of(network, 2).columns()},
           .rows = rows,
           .workers = split.workers,
           .kept_input = map_of(kept_input_, 16),
           .second_gradient = map_of(second_gradient_, 16),
           .last_gradients = last_gradients_.data_ptr<float>()};
}

Perceptron::~Perceptron() = default;

Card Perceptron::card() const { return card_of(buffer_device(parameters_), precision_); }

PerceptronWeights Perceptron::weights() {
  const PrepareOperands prepare =
      weights_->preparation(std::array{FusedNetwork::Pass{.parameters = parameters_}});
  ml::launch(parameters_.device(), prepare.weight_quads, prepare);
  return pass_.weights;
}

PerceptronPass Perceptron::pass(const at::Tensor& input, const at::Tensor& order) {
  TORCH_CHECK(input.is_contiguous() && (order.defined() ? order : input).size(0) == pass_.rows &&
                  input.size(1) == network_.inputs(),
              "Perceptron: the input must be contiguous, of ", pass_.rows, " by ",
              network_.inputs());
  pass_.weights = weights();
  pass_.blocks = WorkSplit(network_, pass_.rows, card()).blocks;
  pass_.input = input.data_ptr<float>();
  pass_.order = order.defined() ? order.data_ptr<int>() : nullptr;
  return pass_;
}

void Perceptron::backward(const at::Tensor& gradient, bool accumulate) {
  const WorkSplit split(network_, pass_.rows, card());
  const at::Tensor first = weights_->slices_of(layer_of(network_, 0));
  const at::Tensor second = weights_->slices_of(layer_of(network_, 1));
  launch_backward(card(), {.pass = pass_,
                           .input = map_of(kept_input_, kSlab),
                           .second_gradient = map_of(second_gradient_, kSlab),
                           .groups = split.groups,
                           .parts = split.parts,
                           .slices = split.slices,
                           .slice_stride = network_.mean_size(),
                           .first = map_of(first, 16),
                           .second = map_of(second.slice(1, 0, -1), 16),
                           .second_bias = second[0][-1].data_ptr(),
                           .last = weights_->slices_of(layer_of(network_, 2)).data_ptr(),
                           .launches_next = 2 * split.parts * split.slices <= card().share});
  weights_->collect(gradient, accumulate);
}

void Perceptron::step(Adam& adam, bool has_next) {
  const FusedNetwork::Pass next{.parameters = parameters_};
  weights_->step(adam, {&next, has_next ? 1U : 0U});
}

}  // namespace ml::cuda
