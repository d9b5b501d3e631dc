#pragma once

#include <ml/core/nn/network.hpp>

#include "core/nn/cuda/generic/narrow.hpp"
#include "core/nn/network_weights.hpp"

// What Kernels::kNarrow needs on the host.
namespace ml {

bool fits_narrow(const Network& network);

// Into how many the backward pass cuts so many rows.
int narrow_slices(int rows);

// `kept_input` is undefined where there is no gradient.
cuda::NarrowNetwork narrow_view(const Network& network, const NetworkWeights& weights, int rows,
                                const at::Tensor& kept_input);

}  // namespace ml
