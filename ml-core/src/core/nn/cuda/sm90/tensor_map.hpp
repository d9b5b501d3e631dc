#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>
#include <cuda.h>

namespace ml::cuda {

// Describes 16-bit or fp32 [passes, rows, columns] to Hopper's copy engine, as slabs of `box_rows`
// rows and 128 bytes. It reads zeros past the edges, and writes nothing there.
CUtensorMap map_of(const at::Tensor& tensor, std::int64_t columns, int box_rows);

}  // namespace ml::cuda
