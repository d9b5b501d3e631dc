#pragma once

// Far above what is useful, and low enough that kernels can index with 32 bits.
namespace ml::dqn {

inline constexpr int kMaxTrunkLayers = 8;
inline constexpr int kMaxAtoms = 1024;
inline constexpr int kMaxWeights = 1 << 27;

}  // namespace ml::dqn
