#pragma once

#include <algorithm>
#include <array>

#include <ml/base/host_device.hpp>
#include <ml/core/nn/detail/card.hpp>

namespace ml::cuda {

// A network of one or two plain hidden layers, so narrow that its weights stay in shared memory and
// its activations never leave a multiprocessor. All widths but `input_width` are padded.
struct NarrowNetwork {
  static constexpr int kMaxWidth = 64;
  static constexpr int kMaxOutputs = 16;
  static constexpr int kTileRows = 64;
  static constexpr int kSharedBytes = 71 * 1024;  // of a block, backward

  // Backward, a block takes a slice of the rows. It reads the weights and writes their gradient, so
  // where there are rows enough it takes several tiles.
  static int slices_for(int rows) {
    const int tiles = ceil_div(rows, kTileRows);
    const int most = std::clamp(tiles / 4, 32, 256);
    return ceil_div(tiles, ceil_div(tiles, most));
  }

  struct Layer {
    int place;  // among a pass's weights, and in a slice
    int inputs;
    int outputs;
  };

  Layer first;
  Layer second;  // without outputs, where there is one hidden layer
  Layer last;
  const void* weights;
  int pass_weights;  // from one pass's weights to the next one's, and likewise for the slices
  int rows;
  void* kept_input;  // of the first pass: [rows, first.inputs], or null where there is no gradient
};

struct NarrowForward {
  NarrowNetwork network;
  int passes;
  int input_width;
  std::array<const float*, 4> inputs;  // [rows, input_width]
  float* output;                       // [passes, rows, last.outputs]
};

struct NarrowBackward {
  NarrowNetwork network;
  const void* output_gradient;  // [rows, last.outputs]
  void* slices;
  int slice_count;
};

void launch_narrow(const Card& card, const NarrowForward& forward);
void launch_narrow(const Card& card, const NarrowBackward& backward);

}  // namespace ml::cuda
