#include "core/nn/cpu/tiled_network.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <ranges>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/ops.hpp>

#include "core/nn/cpu/kernels.hpp"

namespace ml::cpu {
namespace {

using Finish = Multiplication::Finish;

constexpr int kTileRows = 22 * kRowsAtOnce;  // at most
constexpr int kSlabRows = 1024;              // go backward together
constexpr int kSummedRows = 128;             // go into a weight's gradient at once
constexpr int kBlockRows = 16 * kRowsAtOnce;
constexpr int kBlockColumns = 4 * kPanel;

// Less work than this does not pay for waking a thread.
constexpr std::int64_t kMinProducts = 200'000;
constexpr int kMinStrips = 8;

// An odd number of cache lines, so that the rows of a tile spread over the cache's sets.
int stride_for(int width) { return (ceil_div(width, kPanel) | 1) * kPanel; }

int grain_for(std::int64_t products_each) {
  return static_cast<int>(ceil_div(kMinProducts, std::max<std::int64_t>(products_each, 1)));
}

int padded_inputs(const PlacedLayer& layer) { return layer.rows() - 1; }

LayerRows rows_of(const PlacedLayer& layer, int first, int count, const float* noise) {
  return {.inputs = padded_inputs(layer),
          .columns = layer.columns(),
          .first = first,
          .count = count,
          .noise = layer.noisy ? noise + layer.noise : nullptr};
}

const float* noise_of(const FusedNetwork::Pass& pass) {
  return pass.noise.defined() ? pass.noise.data_ptr<float>() : nullptr;
}

// As parallel_for, for items of unequal size: a thread takes the next one when it is free.
template <class Work>
void parallel_for_dynamic(int count, int grain, const Work& work) {
  std::atomic<int> next = 0;
  parallel_for(count, grain, [&](int /*begin*/, int /*end*/) {
    for (int item = next++; item < count; item = next++) work(item);
  });
}

// Calls tile(first, rows) over [begin, end), in tiles of about one size.
template <class Tile>
void for_tiles(int begin, int end, const Tile& tile) {
  const int size = round_up(ceil_div(end - begin, ceil_div(end - begin, kTileRows)), kRowsAtOnce);
  for (int first = begin; first < end; first += size) tile(first, std::min(size, end - first));
}

}  // namespace

// Works out where each layer stands in the buffers.
void TiledNetwork::place_layers(const Network& network) {
  strides_ = {stride_for(inputs_)};
  for (const Network::Stage& stage : network.stages()) {
    int width = 0;
    for (const PlacedLayer& layer : stage) {
      layers_.push_back({layer, strides_.size() - 1, width, packed_size_, transposed_size_});
      width += layer.columns();
      packed_size_ += std::int64_t{round_up(layer.columns(), kPanel)} * layer.rows();
      if (strides_.size() > 1) {
        transposed_size_ += std::int64_t{round_up(layer.inputs, kPanel)} * layer.columns();
      }
    }
    strides_.push_back(&stage == &network.stages().back() ? width : stride_for(width));
  }
}

TiledNetwork::TiledNetwork(const Network& network, Shape shape)
    : shape_(shape), inputs_(network.inputs()), weight_count_(network.mean_size()) {
  place_layers(network);
  packed_ = allocate(shape.passes * packed_size_);
  output_ = make_buffer({shape.passes, shape.rows, strides_.back()}, at::kFloat, at::kCPU);
  std::int64_t summed = 0;
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    const Layer& layer = layers_[index];
    for (int row = 0; row < layer.rows(); row += kPanel) {
      strips_.push_back({index, row, std::min(kPanel, layer.rows() - row)});
    }
    for (int column = 0; column < layer.columns(); column += kBlockColumns) {
      for (int row = 0; row < layer.rows(); row += kBlockRows) {
        blocks_.push_back({index, row, std::min(kBlockRows, layer.rows() - row), column,
                           std::min(kBlockColumns, layer.columns() - column), summed});
        summed += blocks_.back().rows * blocks_.back().columns;
      }
    }
  }
  if (!shape.differentiable) return;

  std::ranges::stable_sort(blocks_, std::greater{},
                           [](const Block& block) { return block.rows * block.columns; });
  transposed_ = allocate(transposed_size_);
  sums_ = allocate(summed);
  const auto matrix = [this](std::int64_t rows, int stride) {
    return Rows{allocate(rows * stride), stride};
  };
  for (std::size_t stage = 0; stage < network.stages().size(); ++stage) {
    kept_.push_back(matrix(shape.rows, strides_[stage]));
    if (stage > 0) gradients_.push_back(matrix(std::min(shape.rows, kSlabRows), strides_[stage]));
  }
  output_gradient_ = matrix(shape.rows, strides_.back()).data;
}

// With room to read a last panel whole.
float* TiledNetwork::allocate(std::int64_t floats) {
  return structs_in<float>(
      memory_.emplace_back(make_buffer({floats + kPanel}, at::kFloat, at::kCPU)));
}

void TiledNetwork::forward(std::span<const Pass> passes) {
  const bool is_noisy = std::ranges::any_of(layers_, &Layer::noisy);
  for (const Pass& pass : passes) {
    TORCH_CHECK(pass.noise.defined() || !is_noisy, "FusedNetwork: a pass lacks its noise");
  }
  noise_ = noise_of(passes.front());
  pack_weights(passes);
  const int all = shape_.rows;
  parallel_for(shape_.passes * all, grain_for(weight_count_), [&](int begin, int end) {
    for (int pass = begin / all; pass * all < end; ++pass) {
      for_tiles(std::max(begin - (pass * all), 0), std::min(end - (pass * all), all),
                [&](int first, int rows) { forward_tile(passes[pass], pass, first, rows); });
    }
  });
}

void TiledNetwork::pack_weights(std::span<const Pass> passes) {
  parallel_for_dynamic(static_cast<int>(strips_.size()), kMinStrips, [&](int index) {
    const Block& strip = strips_[index];
    const Layer& layer = layers_[strip.layer];
    for (int pass = 0; pass < shape_.passes; ++pass) {
      const auto* parameters = passes[pass].parameters.const_data_ptr<float>();
      const LayerRows rows = rows_of(layer, strip.row, strip.rows, noise_of(passes[pass]));
      float* panels = packed_ + (pass * packed_size_) + layer.packed;
      pack(rows, parameters + layer.means, parameters + layer.sigmas, panels);
      if (pass > 0 || !shape_.differentiable || layer.stage == 0) continue;
      transpose(rows, panels, layer.input_gradient_scale,
                transposed_ + layer.transposed + (std::int64_t{strip.row} * layer.columns()));
    }
  });
}

void TiledNetwork::forward_tile(const Pass& source, int pass, int first, int rows) const {
  const std::size_t stages = strides_.size() - 1;
  const int tile_size = kTileRows * std::ranges::max(strides_ | std::views::take(stages));
  float* tiles = scratch(2 * tile_size);
  const auto before = [&](std::size_t stage) {
    if (stage == stages) {
      const Rows output{output_.data_ptr<float>(), strides_.back()};
      return output.from((std::int64_t{pass} * shape_.rows) + first);
    }
    if (pass == 0 && shape_.differentiable) return kept_[stage].from(first);
    return Rows{tiles + (stage % 2 * tile_size), strides_[stage]};
  };

  const Rows given = Rows{source.input.data_ptr<float>(), inputs_}.from(first);
  const Rows input = before(0);
  for (int row = 0; row < rows; ++row) {
    float* padding = std::copy_n(given.from(row).data, inputs_, input.from(row).data);
    std::fill_n(padding, padded_width(inputs_) - inputs_, 0.0F);
  }
  for (const Layer& layer : layers_) {
    const Rows x = before(layer.stage);
    const Rows y = before(layer.stage + 1);
    multiply(
        {.rows = rows,
         .depth = padded_inputs(layer),
         .columns = layer.columns(),
         .left = {x.data + layer.input_offset, x.stride, 1},
         .right = {packed_ + (pass * packed_size_) + layer.packed, kPanel, layer.rows() * kPanel},
         .finish = layer.stage + 1 < stages ? Finish::kBiasRelu : Finish::kBias,
         .result = y.data + layer.column,
         .result_stride = y.stride});
  }
}

void TiledNetwork::backward(const at::Tensor& gradient, bool accumulate) {
  auto* means = gradient.data_ptr<float>();
  const auto blocks = static_cast<int>(blocks_.size());
  for (int slab = 0; slab < shape_.rows; slab += kSlabRows) {
    const int rows = std::min(kSlabRows, shape_.rows - slab);
    parallel_for(rows, grain_for(transposed_size_), [&](int begin, int end) {
      for_tiles(begin, end, [&](int first, int count) { backward_tile(slab, first, count); });
    });
    parallel_for_dynamic(blocks, grain_for(rows * weight_count_ / blocks), [&](int index) {
      const Block& block = blocks_[index];
      sum_block(block, slab, rows);
      if (slab + rows < shape_.rows) return;
      const Layer& layer = layers_[block.layer];
      collect(rows_of(layer, block.row, block.rows, noise_),
              {block.column, block.columns, sums_ + block.sums}, accumulate, means + layer.means,
              means + layer.sigmas);
    });
  }
}

// By the stage's outputs before their ReLU, from the row `slab` on.
TiledNetwork::Rows TiledNetwork::gradients_of(std::size_t stage, int slab) const {
  if (stage < gradients_.size()) return gradients_[stage];
  return Rows{output_gradient_, strides_.back()}.from(slab);
}

void TiledNetwork::backward_tile(int slab, int first, int rows) const {
  for (const Layer& layer : layers_ | std::views::reverse) {
    if (layer.stage == 0) return;
    const Rows dy = gradients_of(layer.stage, slab).from(first);
    const Rows dx = gradients_of(layer.stage - 1, slab).from(first);
    multiply({.rows = rows,
              .depth = layer.columns(),
              .columns = padded_inputs(layer),
              .left = {dy.data + layer.column, dy.stride, 1},
              .right = {transposed_ + layer.transposed, kPanel, layer.columns() * kPanel},
              .finish = Finish::kGate,
              .result = dx.data + layer.input_offset,
              .result_stride = dx.stride,
              .gate = kept_[layer.stage].from(slab + first).data + layer.input_offset});
  }
}

// Adds a slab's part of [x 1]^T dy.
void TiledNetwork::sum_block(const Block& block, int slab, int rows) const {
  static constexpr float kOne = 1;
  const Layer& layer = layers_[block.layer];
  const int weight_rows = std::min(block.rows, padded_inputs(layer) - block.row);
  for (int first = 0; first < rows; first += kSummedRows) {
    const Rows x = kept_[layer.stage].from(slab + first);
    const Rows dy = gradients_of(layer.stage, slab).from(first);
    Multiplication product{.rows = weight_rows,
                           .depth = std::min(kSummedRows, rows - first),
                           .columns = block.columns,
                           .left = {x.data + layer.input_offset + block.row, 1, x.stride},
                           .right = {dy.data + layer.column + block.column, dy.stride, kPanel},
                           .finish = slab + first == 0 ? Finish::kStore : Finish::kAdd,
                           .result = sums_ + block.sums,
                           .result_stride = block.columns};
    multiply(product);
    product.rows = block.rows - weight_rows;  // the bias, if the block has it
    product.left = {&kOne, 0, 0};
    product.result += weight_rows * block.columns;
    multiply(product);
  }
}

}  // namespace ml::cpu
