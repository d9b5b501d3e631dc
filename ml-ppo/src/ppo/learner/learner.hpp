#pragma once

#include <memory>
#include <vector>

#include <ml/core/nn/network.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/training/rollout.hpp>

#include "ppo/learner/objective.hpp"

namespace ml::ppo {

// The settings that lower the memory of a learner's buffers.
inline constexpr const char* kEnvironmentsKey = "ppo.environments";
inline constexpr const char* kMinibatchKey = "a minibatch's rows, by raising ppo.accumulation";

// What a learner works on. The tensors are shared with the trainer, and never move.
struct LearnerSetup {
  EnvSpec spec;
  Objective objective;
  int rows = 0;  // in a part of a minibatch
  int accumulation = 1;
  std::vector<at::Tensor> gradients;  // of the parameters
  at::Tensor loss_scale;              // one number
  at::Tensor statistics;  // [accumulation, blocks, kStatistics]: sums over blocks of rows

  static constexpr int kBlockRows = 64;
  int blocks() const { return ceil_div(rows, kBlockRows); }
};

// The part of an iteration that differs between the execution paths.
class Learner {
 public:
  virtual ~Learner() = default;

  virtual void collect(Rollout& rollout) = 0;

  // Writes the statistics of one part of a minibatch.
  virtual void forward(const Experience& rows, int part) = 0;

  // Writes the gradient of the last part's share of the loss, times the loss scale, or
  // adds it to what is there.
  virtual void backward(bool accumulate) = 0;

  // With `has_next`, another minibatch follows in this iteration.
  virtual void step(Adam& adam, bool has_next) = 0;
};

// The gradients must be the parameters' own, as Adam makes them.
std::unique_ptr<Learner> make_reference_learner(LearnerSetup setup, Actor forward);

// With Kernels::kPerceptron it takes an Experience with a `state_row`.
std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup, const Network& network,
                                            const at::Tensor& parameters, Precision precision,
                                            Kernels kernels);

}  // namespace ml::ppo
