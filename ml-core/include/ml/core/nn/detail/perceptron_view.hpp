#pragma once

#include <cuda.h>

#include <ml/core/nn/detail/slab.hpp>

// What the kernels see of a Perceptron. Its layers are called first, second and last, and all
// widths but `inputs` are padded.
namespace ml::cuda {

struct PerceptronWeights {
  // A further column of ones brings in the first bias. What does not fit in one slab is the rest,
  // and the kernels have a wide form for it.
  static constexpr int kRestColumns = 32;
  static constexpr int kMaxInputs = kSlab + kRestColumns - 8;
  static constexpr int kMaxWidth = 256;
  static constexpr int kMaxOutputs = 16;

  CUtensorMap first;   // with its bias
  CUtensorMap rest;    // the same, in slabs of kRestColumns rows
  CUtensorMap second;  // without
  const void* second_bias;
  const void* last;  // [second_width + 1, outputs]
  int inputs;
  int one;  // the column of ones
  int first_width;
  int second_width;
  int outputs;

  bool is_wide() const { return one >= kSlab; }
};

// The forward kernel reads `input` and writes the rest, for the backward kernel to go on from.
struct PerceptronPass {
  static constexpr int kGroups = 2;  // in a block; each is a worker
  // The last layer's gradient at its greatest size, with the bias last.
  static constexpr int kLastFloats =
      (PerceptronWeights::kMaxWidth + 1) * PerceptronWeights::kMaxOutputs;

  PerceptronWeights weights;
  const float* input;  // [rows, inputs], or with `order` any number of rows
  const int* order;    // [rows] or null: which of them to take
  int rows;
  int blocks;
  int workers;
  CUtensorMap kept_input;       // of [rows, 64 or 96], with the ones; both in slabs of 16 rows
  CUtensorMap second_gradient;  // of [rows, second_width], before the ReLU
  float* last_gradients;        // [workers, kLastFloats]
};

}  // namespace ml::cuda
