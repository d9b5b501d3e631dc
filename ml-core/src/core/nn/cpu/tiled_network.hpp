#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/core/nn/detail/fused_network.hpp>

namespace ml::cpu {

// FusedNetwork in fp32 on a CPU. A thread takes a tile of rows through every layer while it is in
// that thread's cache, and the weights' gradients are shared out in blocks. No sum is split among
// threads, so the results do not depend on their number.
class TiledNetwork {
 public:
  using Shape = FusedNetwork::Shape;
  using Pass = FusedNetwork::Pass;

  TiledNetwork(const Network& network, Shape shape);

  void forward(std::span<const Pass> passes);
  const at::Tensor& output() const { return output_; }
  Operand output_gradient() const { return {output_gradient_}; }
  void backward(const at::Tensor& gradient, bool accumulate);

 private:
  struct Layer : PlacedLayer {
    std::size_t stage;
    int column;               // among its stage's outputs
    std::int64_t packed;      // its offset among a pass's packed weights
    std::int64_t transposed;  // and among the transposed ones
  };

  // Of a layer's matrix.
  struct Block {
    std::size_t layer;
    int row;
    int rows;
    int column;
    int columns;
    std::int64_t sums;  // its offset among those of the weights' gradients
  };

  // The rows of a matrix, from some row on.
  struct Rows {
    float* data;
    std::int64_t stride;
    Rows from(std::int64_t row) const { return {data + (row * stride), stride}; }
  };

  void place_layers(const Network& network);
  void pack_weights(std::span<const Pass> passes);
  void forward_tile(const Pass& source, int pass, int first, int rows) const;
  void backward_tile(int slab, int first, int rows) const;
  void sum_block(const Block& block, int slab, int rows) const;
  Rows gradients_of(std::size_t stage, int slab) const;
  float* allocate(std::int64_t floats);

  Shape shape_;
  int inputs_;
  std::int64_t weight_count_;
  std::vector<Layer> layers_;
  std::vector<int> strides_;  // of the input and of each stage's outputs
  std::int64_t packed_size_ = 0;
  std::int64_t transposed_size_ = 0;
  std::vector<Block> strips_;  // whole rows, to pack
  std::vector<Block> blocks_;  // of the weights' gradients, the largest first
  std::vector<at::Tensor> memory_;
  float* packed_ = nullptr;  // [passes, packed_size_]
  at::Tensor output_;

  // Only if differentiable.
  float* transposed_ = nullptr;
  std::vector<Rows> kept_;       // what each stage read in the first pass
  std::vector<Rows> gradients_;  // by each hidden stage's outputs, for a slab of rows
  float* output_gradient_ = nullptr;
  float* sums_ = nullptr;
  const float* noise_ = nullptr;  // of the first pass
};

}  // namespace ml::cpu
