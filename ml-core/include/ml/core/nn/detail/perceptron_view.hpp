#pragma once

#include <cuda.h>

// What the kernels see of a Perceptron. Its layers are called first, second and last, and all
// widths but `inputs` are padded.
namespace ml::cuda {

struct PerceptronWeights {
  static constexpr int kMaxInputs = 56;  // a further column of ones brings in the first bias
  static constexpr int kMaxWidth = 256;
  static constexpr int kMaxOutputs = 16;

  CUtensorMap first;   // with its bias
  CUtensorMap second;  // without
  const void* second_bias;
  const void* last;  // [second_width + 1, outputs]
  int inputs;
  int one;  // the column of ones
  int first_width;
  int second_width;
  int outputs;

  // The kernels take both hidden layers as this many times 64 wide.
  int slabs() const { return first_width > 128 || second_width > 128 ? 4 : 2; }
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
  CUtensorMap kept_input;       // of [rows, 64], with the ones; both in slabs of 16 rows
  CUtensorMap second_gradient;  // of [rows, second_width], before the ReLU
  float* last_gradients;        // [workers, kLastFloats]
};

}  // namespace ml::cuda
