#pragma once

#include <span>

// Products of columns that hold kBlockRows numbers each and lie one after another, with the widest
// vectors that this CPU has. Sums are in fp32 within such a block, and in fp64 beyond.
namespace ml {

inline constexpr int kBlockRows = 256;

// Adds the product of `column` and each of the `others` to that one's sum.
void add_products(const float* column, const float* others, std::span<double> sums);

// Writes the sum of the columns, each times its weight.
void combine_columns(const float* columns, std::span<const float> weights, float* sum);

}  // namespace ml
