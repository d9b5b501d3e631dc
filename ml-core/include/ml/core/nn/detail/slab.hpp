#pragma once

namespace ml::cuda {

// A slab is rows of 64 16-bit numbers in shared memory, at a multiple of 1,024 bytes. The 16-byte
// pieces of a row are swizzled: piece i of row r stands at place i xor (r % 8).
inline constexpr int kSlab = 64;
inline constexpr int kSlabBytes = kSlab * kSlab * 2;  // of one with as many rows

}  // namespace ml::cuda
