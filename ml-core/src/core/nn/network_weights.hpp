#pragma once

#include <optional>
#include <span>

#include <ATen/core/Tensor.h>

#include <ml/core/nn/detail/fused_network.hpp>

#include "core/nn/kernels.hpp"

namespace ml {

// What lies between a network's parameters and its matrix products: the weights of each pass, with
// their noise, and their gradient in slices of the batch. Both have the products' precision.
class NetworkWeights {
 public:
  using Passes = std::span<const FusedNetwork::Pass>;

  // `slices` are those of each stage, or none where there is no gradient.
  NetworkWeights(const Network& network, int passes, std::span<const int> slices,
                 Precision precision, Device device);

  // [passes, rows, columns] and [slices, rows, columns].
  at::Tensor of(const PlacedLayer& layer) const;
  at::Tensor slices_of(const PlacedLayer& layer) const;

  // The kernel that makes the weights of these passes. It has no items if they are made.
  PrepareOperands preparation(Passes passes);

  // These do the work of FusedNetwork's prepare(), backward() and step().
  void make(Passes passes);
  void collect(const at::Tensor& gradient, bool accumulate) const;
  void step(Adam& adam, Passes next);

 private:
  PrepareOperands kernel_for(Passes passes) const;

  LayerTable layers_;
  bool is_noisy_;
  Precision precision_;
  at::Tensor weights_;            // [passes, mean_size]
  at::Tensor slices_;             // [the most slices, mean_size]
  at::Tensor squares_;            // on a GPU: a sum for each block of collect()
  at::Tensor readers_;            // on a GPU: the blocks of step() that have read Adam's state
  const float* noise_ = nullptr;  // of the first pass
  std::optional<PrepareOperands> made_;
};

}  // namespace ml
