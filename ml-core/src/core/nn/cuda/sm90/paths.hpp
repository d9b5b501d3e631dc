#pragma once

#include <array>
#include <cstdint>

#include <cuda.h>

#include <ml/base/host_device.hpp>
#include <ml/core/nn/detail/card.hpp>

namespace ml::cuda {

// A pass through a network as the kernel for Hopper sees it. Each of the last stage's layers is a
// head, and its path is all that it needs: the trunk, its own columns of the last hidden layer, and
// itself. Paths run side by side, each through the whole trunk, which makes the longest one short.
//
// Backward they need not meet either: given the activations that pass is linear, so each path
// writes its own part of the trunk's gradients, and the weights' gradients add them up.
struct Paths {
  static constexpr int kMaxWidth = 256;
  static constexpr int kMaxSegments = 6;
  static constexpr int kMaxHeads = 6;
  static constexpr int kMaxMaps = 28;

  // A path's part of one layer. `weights`, `gate` and `result` are among the maps.
  struct Segment {
    int bias;         // forward: its place among a pass's weights
    float scale;      // backward
    int first_depth;  // both within the weights
    int first_column;
    int first_gate;
    std::int16_t columns;
    std::int8_t depth_slabs;
    std::int8_t weights;
    std::int8_t gate;    // backward: the activations that went through ReLU
    std::int8_t result;  // negative where another path writes it
    std::int8_t part;    // backward: of the result
  };

  bool backward;
  bool has_fp16_output;  // forward; else fp32
  int heads;
  int segment_count;
  int passes;
  int kept_passes;  // forward: those whose results are needed from every segment
  int rows;
  int groups;  // in a block; each takes 64 rows
  int ring;    // the sets of slabs that can be in flight
  bool launches_next;

  const void* all_weights;
  int pass_weights;  // from one pass's weights to the next one's
  int input_width;
  std::array<const float*, 4> inputs;       // forward: [rows, input_width]
  std::array<int, kMaxHeads> first_inputs;  // backward: the first of a head's columns

  std::array<std::array<Segment, kMaxSegments>, kMaxHeads> segments;
  std::array<CUtensorMap, kMaxMaps> maps;  // the first is of the 16-bit input

  int blocks() const { return heads * passes * ceil_div(rows, 64 * groups); }
};

void launch_paths(const Card& card, const Paths& paths);

}  // namespace ml::cuda
