#pragma once

#include "dqn/learner/categorical.hpp"
#include "dqn/learner/kernels.hpp"

// ChooseGreedy and Loss for C51 without CVaR, where a warp can hold a branch in registers.
namespace ml::dqn {

inline constexpr int kMaxWarpAtoms = 64;
inline constexpr int kMaxWarpActions = 8;

// These stand in for the kernels' own `outputs`.
struct WarpOutputs {
  const void* rows;
  bool is_fp16;  // else fp32
};

// Call these only under `if constexpr (kBuiltWithCuda)`. `choose` has no rows, or as many as the
// loss, and its outputs are those of a further pass.
void launch_in_warps(void* stream, WarpOutputs outputs,
                     const ChooseGreedy<CategoricalHead>& kernel);
void launch_in_warps(void* stream, WarpOutputs outputs, const Loss<CategoricalHead>& loss,
                     const ChooseGreedy<CategoricalHead>& choose);

}  // namespace ml::dqn
