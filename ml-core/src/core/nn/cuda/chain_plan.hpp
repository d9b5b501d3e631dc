#pragma once

#include <optional>

#include "core/nn/cuda/chain.hpp"
#include "core/nn/products.hpp"

namespace ml::cuda {

// Empty unless the card is a Hopper, the products are in 16 bits, the stages fit in shared memory,
// and each layer's part of a hidden stage starts at a multiple of 16.
std::optional<Chain> plan_chain(const ProductChain& products, const Card& card);

}  // namespace ml::cuda
