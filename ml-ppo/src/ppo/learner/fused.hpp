#pragma once

#include <cstdint>
#include <memory>

#include <ml/core/nn/fused_network.hpp>

#include "ppo/learner/learner.hpp"
#include "ppo/learner/loss.hpp"

namespace ml::ppo {

// What the learners of the fused path have in common.
class FusedLearner : public Learner {
 public:
  void collect(Rollout& rollout) override;

 protected:
  FusedLearner(LearnerSetup setup, const Network& network, at::Tensor parameters,
               Precision precision);

  const LearnerSetup& setup() const { return setup_; }
  const at::Tensor& parameters() const { return parameters_; }

  // Without the outputs and their gradient.
  Loss loss_of(const Experience& rows, int part) const;

 private:
  LearnerSetup setup_;
  at::Tensor parameters_;
  at::Tensor branch_starts_;
  FusedNetwork acting_;
};

// The learner whose weights stay in a GPU's shared memory: whether it can run, and what it takes to
// learn from `rows` rows at a time. Call these only under `if constexpr (kBuiltWithCuda)`.
bool can_reside(const Network& network, Precision precision, Device device);
std::unique_ptr<Learner> make_resident_learner(LearnerSetup setup, const Network& network,
                                               const at::Tensor& parameters, Precision precision);
std::int64_t resident_bytes(const Network& network, int rows, Precision precision, Device device);

}  // namespace ml::ppo
