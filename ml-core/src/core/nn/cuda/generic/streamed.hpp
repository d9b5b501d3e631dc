#pragma once

#include <array>
#include <cstdint>

#include <ml/base/host_device.hpp>
#include <ml/core/nn/detail/card.hpp>

namespace ml::cuda {

// A pass through three plain layers as the streamed kernels see it. Rows stay in registers from one
// layer to the next, while the weights stream through shared memory in tiles of up to 64 by 64.
// All widths but `input_width` are padded.
struct StreamedPass {
  static constexpr int kMaxInputs = 96;
  static constexpr int kMaxWidth = 256;
  static constexpr int kMaxOutputs = 16;
  static constexpr int kBlockRows = 128;
  static constexpr int kGateWords = kBlockRows * 2 * kMaxWidth / 32;  // of a block

  struct WeightTile {
    int place;  // among a pass's weights
    std::int16_t stride;
    std::int8_t rows;
    std::int8_t columns;
  };

  std::array<WeightTile, 28> tiles;  // in the order of their use
  int tile_count;
  const void* weights;
  int pass_weights;  // from one pass's weights to the next one's
  int passes;
  int rows;
  std::array<int, 4> widths;  // of the input, the two hidden layers and the output
  std::uint32_t* gates;       // a bit for each hidden unit above 0; null where there is no gradient

  // Each hidden layer's activations in the first pass, or backward their gradients.
  std::array<void*, 2> hidden;

  // Forward.
  std::array<int, 3> biases;  // their places
  int input_width;
  std::array<const float*, 4> inputs;  // [rows, input_width]
  void* kept_input;
  float* output;

  const void* output_gradient;  // null forward

  int blocks() const { return passes * ceil_div(rows, kBlockRows); }
};

void launch_streamed(const Card& card, const StreamedPass& pass);

}  // namespace ml::cuda
