#pragma once

#include <algorithm>

#include "dqn/learner/categorical.hpp"
#include "dqn/learner/kernels.hpp"

// ChooseGreedy and Loss for C51 at its usual sizes, where a warp can hold a branch in registers.
namespace ml::dqn {

inline constexpr int kMostWarpAtoms = 64;
inline constexpr int kMostWarpActions = 8;

inline bool fits_in_warps(const RowLayout& layout, const CategoricalHead& head) {
  return head.cvar == 1 && layout.points <= kMostWarpAtoms &&
         std::ranges::all_of(layout.branches, [](const RowLayout::Branch& branch) {
           return branch.size <= kMostWarpActions;
         });
}

// Call these only under `if constexpr (kBuiltWithCuda)`.
void launch_in_warps(void* stream, const ChooseGreedy<CategoricalHead>& kernel);
void launch_in_warps(void* stream, const Loss<CategoricalHead>& kernel);

}  // namespace ml::dqn
