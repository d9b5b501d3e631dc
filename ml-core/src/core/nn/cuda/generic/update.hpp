#pragma once

#include "core/nn/kernels.hpp"
#include "core/optim/kernels.hpp"

// From the slices of a gradient to the next weights in two launches, where the kernels that they
// join would take five.
namespace ml::cuda {

inline constexpr int kUpdateThreads = 128;  // in a block; each takes a quad of means and its sigmas

// Also writes each block's sum of squares.
void launch_collect(void* stream, const CollectGradient& collect, float* squares);

struct Update {
  DecideStep decide;
  TakeStep take;
  PrepareOperands next;  // of weights only, from take's parameters or averages
  int* readers;          // 0 between launches
};

void launch_update(void* stream, const Update& update);

}  // namespace ml::cuda
