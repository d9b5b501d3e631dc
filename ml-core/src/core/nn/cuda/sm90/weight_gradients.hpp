#pragma once

#include <array>

#include <cuda.h>

#include <ml/core/nn/detail/card.hpp>

namespace ml::cuda {

// Products of the kind kWeightGradient, in 16 bits, as the kernel for Hopper sees them.
struct WeightGradients {
  static constexpr int kMaxLayers = 12;
  static constexpr int kTile = 128;  // a block's inputs, and its outputs

  struct Layer {
    void* bias;  // its gradient in the first slice
    int inputs;
    int outputs;
    int parts;  // of dy; each has tiles and slices of its own
    int first_tile;
  };

  // With slabs of 64 rows.
  std::array<CUtensorMap, kMaxLayers> x;
  std::array<CUtensorMap, kMaxLayers> dy;
  std::array<CUtensorMap, kMaxLayers> results;  // with slabs of 16 rows

  std::array<Layer, kMaxLayers> layers;
  int layer_count;
  int tiles;
  int rows;
  int slices;
  int slice_stride;
  int stages;          // of slabs in flight: a multiprocessor holds two blocks of 3, or one of 6
  bool launches_next;  // see await_earlier_kernels
};

void launch_weight_gradients(const Card& card, const WeightGradients& work);

}  // namespace ml::cuda
