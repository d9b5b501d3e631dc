#pragma once

// Far above what is useful, and low enough that kernels can index with 32 bits.
namespace ml::dqn {

inline constexpr int kMaxTrunkLayers = 8;
inline constexpr int kMaxAtoms = 1024;
inline constexpr int kMaxWeights = 1 << 27;
inline constexpr int kMaxWidth = 4096;
inline constexpr int kMaxQuantiles = 256;
inline constexpr int kMaxRows = 1 << 16;  // in a batch
inline constexpr int kMaxBatches = 1024;  // in an iteration

}  // namespace ml::dqn
