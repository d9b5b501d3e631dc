#pragma once

#include <memory>
#include <optional>
#include <string>

#include <ATen/core/Tensor.h>

#include <ml/core/optim/adam.hpp>
#include <ml/dqn/learner/kinds.hpp>
#include <ml/dqn/replay/replay.hpp>

#include "dqn/learner/q_network.hpp"

namespace ml::dqn {

// The settings that lower the memory of a learner's buffers.
inline constexpr const char* kBatchKey = "dqn.batch";
inline constexpr const char* kEnvironmentsKey = "dqn.environments";

// A batch takes up to three passes through the network, each with noise of its own.
enum Pass : std::uint8_t {
  kLearn,   // the online network at the state
  kScore,   // the target network at the next state: it scores the action there
  kChoose,  // for double Q, the online network at the next state: it picks that action
  kPasses,
};

// Log-probabilities count as no less than this in the loss's value. Its gradient is left alone.
inline constexpr float kLogFloor = -20;

// What a learner works on. The tensors are shared with the trainer, and never move.
struct LearnerSetup {
  QNetwork network;
  Target target_kind = Target::kShared;
  bool double_q = true;
  float huber_delta = 1;
  int target_quantiles = 0;  // of IQN
  Random levels;             // of IQN's quantiles
  Precision precision = Precision::kFp32;
  Kernels kernels = Kernels::kAuto;
  int accumulation = 1;
  at::Tensor online;      // [parameter_size]
  at::Tensor target;      // [parameter_size]
  at::Tensor gradient;    // [parameter_size], of `online`
  at::Tensor loss_scale;  // one number
  at::Tensor errors;      // [batch]
  EnvBuffers env;
  Batch batch;
  at::Tensor acting_noise;  // [noise_size]; defined where forward() is to act too
};

// The part of an iteration that differs between the execution paths.
//
// A row's error is the mean, over branches, of how far the action taken is from its target: for C51
// the cross-entropy, for one number the Huber loss, and for quantiles the mean of the quantile
// Huber loss over all their pairs with the target's. The loss is the weighted mean of the errors,
// times the loss scale, over the number of accumulated batches.
class Learner {
 public:
  virtual ~Learner() = default;

  // Writes each environment's best legal action under `noise`, [noise_size].
  virtual void act(const at::Tensor& noise) = 0;

  // Does ahead what the next forward() would do with the weights and `noise` as they are now.
  virtual void prepare(const at::Tensor& /*noise*/) {}

  // Writes the batch's errors under `noise`, [kPasses, noise_size]. The batch may change
  // afterwards. With `acting_noise` it also writes the actions of as many environments as it has
  // rows, from `first_acting` on.
  virtual void forward(const at::Tensor& noise, int first_acting) = 0;

  // Writes the gradient of the last forward()'s loss, or adds it to what is there.
  virtual void backward(bool accumulate) = 0;

  // `next_noise` is that of the next forward().
  virtual void step(Adam& adam, const at::Tensor& /*next_noise*/) { adam.step(); }

  virtual void declare(State& /*state*/) const {}
};

std::unique_ptr<Learner> make_reference_learner(LearnerSetup setup);

std::optional<std::string> fused_obstacle(const QNetwork& network);
std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup);

}  // namespace ml::dqn
