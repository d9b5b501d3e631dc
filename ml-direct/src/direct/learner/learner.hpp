#pragma once

#include <memory>

#include <ATen/core/Tensor.h>

#include <ml/core/nn/network.hpp>
#include <ml/core/optim/adam.hpp>

#include "direct/learner/loss.hpp"

namespace ml::direct {

inline constexpr const char* kWindowsKey = "direct.windows";
inline constexpr int kMaxWindowBars = 2048;  // four numbers for each lie in shared memory

// What a learner works on. The tensors are shared with the trainer, and never move.
struct LearnerSetup {
  Network network;
  Loss loss;
  float band = 0;
  ExecutionChoice choice;
  at::Tensor parameters;
  at::Tensor gradient;
  at::Tensor loss_scale;

  // The training span.
  at::Tensor bars;     // [bars, bytes of an ExposureBar]
  at::Tensor offsets;  // [bars, outputs]: what the network's outputs are added to

  // The batch. Its windows are in stretches of equally many, one for each instrument, which cover
  // the same times and whose returns add up.
  at::Tensor rows;     // [windows, window_bars] int64: its places in the span
  at::Tensor inputs;   // [windows * window_bars, inputs]
  at::Tensor moments;  // [stretches, 2]: each stretch's sum of returns, and of their squares
};

// The part of an update that differs between the execution paths.
class Learner {
 public:
  virtual ~Learner() = default;

  // Trades each window from a flat position. Writes the moments, and the gradient of their loss
  // times the loss scale.
  virtual void differentiate() = 0;

  virtual void step(Adam& adam) { adam.step(); }
};

std::unique_ptr<Learner> make_reference_learner(LearnerSetup setup);
std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup);

}  // namespace ml::direct
