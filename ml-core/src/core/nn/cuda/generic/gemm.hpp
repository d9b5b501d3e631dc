#pragma once

#include <span>

#include <ml/core/nn/detail/card.hpp>

#include "core/nn/product_kind.hpp"

namespace ml::cuda {

struct Matrix {
  void* data;
  int stride;  // from one row to the next
};

// A Product as the kernel sees it: c [m, n] from a [m, k] and b [k, n]. The kind says which of the
// two is stored transposed. The bias's gradient goes into row m of a weight gradient's c.
struct Gemm {
  ProductKind kind;
  int m;
  int n;
  int k;
  int slices;  // of k; each has a c of its own, `slice_stride` after the one before
  int slice_stride;
  float scale;
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix extra;  // shaped like c: the bias, with a stride of 0, or the x that masks a gradient
};

// All of one kind.
void launch_gemms(const Card& card, std::span<const Gemm> gemms);

}  // namespace ml::cuda
