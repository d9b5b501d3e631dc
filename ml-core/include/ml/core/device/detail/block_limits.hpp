#pragma once

#include <algorithm>

namespace ml::cuda {

// The shared memory that a block may have on every card from Turing on.
inline constexpr int kPortableSharedBytes = 64 * 1024;

inline constexpr int kBlockThreads = 128;

// Workgroups of one warp share a block, as far as their scratch memory allows.
constexpr int workgroups_in_block(int threads, int scratch_floats) {
  if (threads != 32) return 1;
  const int bytes = std::max(scratch_floats, 1) * static_cast<int>(sizeof(float));
  return std::clamp(kPortableSharedBytes / bytes, 1, kBlockThreads / threads);
}

}  // namespace ml::cuda
