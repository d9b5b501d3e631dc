#pragma once

#include <ml/core/nn/network.hpp>

#include "core/nn/cuda/generic/narrow.hpp"
#include "core/nn/kernel_families.hpp"

// What Kernels::kNarrow needs on the host. Call these only under `if constexpr (kBuiltWithCuda)`.
namespace ml::cuda {

bool fits_narrow(const Network& network);

FamilyPasses narrow_passes(const ProductOperands& operands);

}  // namespace ml::cuda
