#pragma once

#include <array>
#include <cstdint>

#include <cuda.h>

#include <ml/base/host_device.hpp>
#include <ml/core/nn/detail/card.hpp>
#include <ml/core/nn/detail/slab.hpp>

namespace ml::cuda {

// A ProductChain as the kernel for Hopper sees it. Shared memory holds slabs: 64 columns of a
// block's rows, or 64 by 64 weights. Stages write to two buffers of slabs in turn.
struct Chain {
  static constexpr int kGroups = 4;  // of four warps; they take the jobs in turn
  static constexpr int kMaxRing = 4;
  static constexpr int kMaxStages = 6;
  static constexpr int kMaxLayers = 10;
  static constexpr int kMaxJobs = 48;

  // Up to 64 of a layer's columns.
  struct Job {
    int bias;  // forward: its place among a pass's weights
    float scale;
    std::int8_t layer;
    std::int8_t columns;
    std::int16_t column;      // the first, in its layer
    std::int16_t first_slab;  // of the buffer that it reads
    std::int16_t slabs;
    std::int16_t first_depth;  // at that slab's start; 0 or negative, where the weights read as 0
    std::int16_t to;           // where its columns start in its stage
  };

  struct Stage {
    int end_job;
    int slabs;
  };

  // Of [passes, rows, columns].
  CUtensorMap input;
  std::array<CUtensorMap, kMaxLayers> weights;  // without the bias
  std::array<CUtensorMap, kMaxStages> results;
  std::array<CUtensorMap, kMaxStages> gates;  // backward: the activations that went through ReLU

  const void* all_weights;
  float* output;  // forward: the last stage's [passes, rows, output_width]
  int output_width;
  bool backward;
  bool launches_next;  // see await_earlier_kernels
  bool is_ragged;      // a stage leaves part of a slab unwritten
  int passes;
  int kept_passes;
  int rows;
  int pass_weights;  // from one pass's weights to the next one's
  int tiles;         // of 64 rows in a block: 1 or 2
  int ring;          // the slabs of weights that each group has in flight
  std::array<int, 2> buffer_slabs;
  int input_slabs;
  int layer_count;
  int stage_count;
  int job_count;
  std::array<Stage, kMaxStages> stages;
  std::array<Job, kMaxJobs> jobs;

  int blocks() const { return passes * ceil_div(rows, tiles * kSlab); }

  // With room to align the slabs, and for the barriers.
  int shared_bytes() const {
    return (((tiles * (buffer_slabs[0] + buffer_slabs[1])) + (kGroups * ring)) * kSlabBytes) + 1536;
  }
};

void launch_chain(const Card& card, const Chain& chain);

}  // namespace ml::cuda
