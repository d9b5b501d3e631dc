#pragma once

#include <ATen/core/Tensor.h>
#include <cuda.h>

namespace ml::cuda {

// Describes 16-bit or fp32 [passes, rows, columns] to Hopper's copy engine, as slabs of `box_rows`
// rows and 128 bytes. It reads zeros past the edges, and writes nothing there.
CUtensorMap map_of(const at::Tensor& tensor, int box_rows);

// All of a stage's buffer, of which this is the first slice.
inline at::Tensor whole_of(const at::Tensor& slice) {
  return slice.as_strided({slice.size(0), slice.size(1), slice.stride(1)}, slice.strides());
}

}  // namespace ml::cuda
