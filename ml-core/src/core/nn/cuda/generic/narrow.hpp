#pragma once

#include <array>

#include <ml/core/nn/detail/card.hpp>

namespace ml::cuda {

// A network of one or two plain hidden layers, so narrow that its weights stay in shared memory and
// its activations never leave a multiprocessor. All widths but `input_width` are padded.
struct NarrowNetwork {
  static constexpr int kMaxWidth = 64;
  static constexpr int kMaxOutputs = 16;
  static constexpr int kTileRows = 64;
  static constexpr int kSharedBytes = 71 * 1024;  // of a block, backward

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
